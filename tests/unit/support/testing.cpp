#include "support/testing.hpp"

#include "base/crypto.hpp"

namespace drover::testing {

TempDir::TempDir() : path_(std::filesystem::temp_directory_path() / ("drover-test-" + random_hex(12))) {
  must(make_directories(path_, 0700));
}

TempDir::~TempDir() {
  std::ignore = remove_path(path_);
}

Path TempDir::write(const Path& relative, std::string_view content, mode_t mode) const {
  must(write_file(path_ / relative, content, {.mode = mode}));
  return path_ / relative;
}

Path source_path(const Path& relative) {
  return Path(DROVER_SOURCE_DIR) / relative;
}

}  // namespace drover::testing
