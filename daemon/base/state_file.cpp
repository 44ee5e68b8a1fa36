#include "base/state_file.hpp"

#include "base/crypto.hpp"
#include "base/state_writer.hpp"
#include "base/text.hpp"

namespace drover {
namespace {

constexpr std::string_view sum_start = R"(,"sum":")";
constexpr std::string_view sum_end = R"("})";
constexpr std::size_t sum_digits = 12;
constexpr std::size_t state_piece_bytes = 64 * limits::kib;

std::string seal_with(const std::string& sum) {
  return std::string(sum_start).append(sum, 0, sum_digits).append(sum_end);
}

std::string seal_of(std::string_view covered) {
  return seal_with(sha256_hex(covered));
}

Status prepare_place(const Path& path) {
  return make_directories(path.parent_path(), 0700).map([&] { make_way_for(path); });
}

}  // namespace

std::string sealed(const json::Object& object) {
  auto line = json::dump(object);
  line.pop_back();
  return line + seal_of(line);
}

Result<json::Object> parse_sealed(std::string_view source) {
  constexpr auto seal_size = sum_start.size() + sum_digits + sum_end.size();
  auto object = json::parse_object(source);
  source = text::trim(source);
  if (!object || source.size() < seal_size) return object;
  const auto covered = source.substr(0, source.size() - seal_size);
  const auto seal = source.substr(covered.size());
  if (seal.starts_with(sum_start) && seal != seal_of(covered)) return fail("its content does not match its sum");
  object->erase("sum");
  return object;
}

json::Object read_state(const Path& path) {
  return read_file(path).and_then(parse_sealed).value_or(json::Object());
}

Status write_state(const Path& path, std::string_view content) {
  if (auto prepared = prepare_place(path); !prepared) return prepared;
  if (const auto written = update_file(path, content); !written) return fail(written);
  return {};
}

Status save_state_in_pieces(const Path& path, const MemberWriter& write_members) {
  if (auto prepared = prepare_place(path); !prepared) return prepared;
  auto file = AtomicFile::create(path);
  if (!file) return fail(file);
  Sha256 sum;
  Status written;
  std::string unwritten = "{";
  write_members([&](std::string_view piece) {
    unwritten += piece;
    if (unwritten.size() < state_piece_bytes) return;
    sum.update(unwritten);
    if (written) written = file->write(unwritten);
    unwritten.clear();
  });
  sum.update(unwritten);
  if (written) written = file->write(unwritten + seal_with(sum.finish()));
  return written ? file->commit() : written;
}

Result<Path> set_aside(const Path& path) {
  Path aside = path.string() + ".unreadable";
  if (auto removed = remove_path(aside); !removed) return fail(removed);
  std::error_code error;
  std::filesystem::rename(path, aside, error);
  if (error) return os_failure(error.value(), "renaming " + path.string());
  return aside;
}

void make_way_for(const Path& file) {
  std::error_code ignored;
  // Where it cannot be moved, the write that follows says so.
  if (std::filesystem::is_directory(file, ignored)) std::ignore = set_aside(file);
}

}  // namespace drover
