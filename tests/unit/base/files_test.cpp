#include "base/files.hpp"

#include <sys/stat.h>

#include "base/crypto.hpp"
#include "support/testing.hpp"

namespace drover::testing {
namespace {

struct stat stat_of(const Path& path) {
  struct stat result{};
  REQUIRE(::stat(path.c_str(), &result) == 0);
  return result;
}

TEST_CASE("modes are exact whatever the umask, and parents get 0755") {
  const TempDir dir;
  const auto before = ::umask(077);
  must(write_file(dir / "a/b/file", "text", {.mode = 0644}));
  ::umask(before);
  CHECK((stat_of(dir / "a").st_mode & 07777U) == 0755);
  CHECK((stat_of(dir / "a/b/file").st_mode & 07777U) == 0644);
  CHECK(must(list_directory(dir / "a/b")) == std::vector<Path>{dir / "a/b/file"});
}

TEST_CASE("a write goes through a symlink to its target, even one that does not exist yet") {
  const TempDir dir;
  std::filesystem::create_symlink("real/config", dir / "link");
  must(write_file(dir / "link", "text"));
  CHECK(std::filesystem::is_symlink(dir / "link"));
  CHECK(must(read_file(dir / "real/config")) == "text");

  std::filesystem::create_symlink("loop", dir / "loop");
  CHECK(error_of(write_file(dir / "loop", "text")).os_error == ELOOP);
}

TEST_CASE("until the commit the old file stays, and the new one has a name that RKE2 does not read") {
  const TempDir dir;
  dir.write("50.yaml", "old");
  {
    auto file = must(AtomicFile::create(dir / "50.yaml"));
    must(file.write("new"));
    CHECK(must(list_directory(dir.path())) == std::vector<Path>{dir / ".50.yaml.drover.tmp", dir / "50.yaml"});
  }
  CHECK(must(list_directory(dir.path())).size() == 1);
  CHECK(must(read_file(dir / "50.yaml")) == "old");
}

TEST_CASE("equal content is not rewritten, but gets its mode") {
  const TempDir dir;
  const auto path = dir.write("file", "same");
  const auto inode = stat_of(path).st_ino;
  CHECK_FALSE(must(update_file(path, "same", {.mode = 0755})));
  CHECK(stat_of(path).st_ino == inode);
  CHECK((stat_of(path).st_mode & 07777U) == 0755);
  CHECK(must(update_file(path, "sam")));
  CHECK(must(read_file(path)) == "sam");
}

TEST_CASE("reading names the file, and the limit that it passed") {
  const TempDir dir;
  const auto path = dir.write("big", std::string(200'000, 'x'));
  CHECK(error_of(read_file(path, 1024)).message == path.string() + " is larger than the limit of 1.0 KiB");
  CHECK(must(sha256_of_file(path)) == sha256_hex(std::string(200'000, 'x')));
  CHECK(error_of(read_file(dir / "none")).message == Has{"none: No such file or directory"});
  CHECK_FALSE(must(read_file_if_present(dir / "none")));
  CHECK(error_of(read_file_if_present(dir.path())).os_error == EISDIR);
}

TEST_CASE("a lock keeps out a second holder until it is released") {
  const TempDir dir;
  auto first = must(lock_file(dir / "lock"));
  CHECK(error_of(lock_file(dir / "lock")).os_error == EWOULDBLOCK);
  first = Fd();
  CHECK(lock_file(dir / "lock").has_value());
}

TEST_CASE("a full or read-only disk has its finding code") {
  CHECK(os_failure(ENOSPC, "writing").value().code == "host.disk-full");
  CHECK(os_failure(EROFS, "writing").value().code == "host.read-only");
  CHECK(os_failure(EACCES, "writing").value().code.empty());
}

}  // namespace
}  // namespace drover::testing
