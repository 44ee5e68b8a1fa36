#include "base/copy.hpp"

#include <fcntl.h>

#include <fmt/format.h>

#include "base/crypto.hpp"

namespace drover {

Status copy_into_place(const Path& from, const Path& to, mode_t mode, std::string_view sha256) {
  const auto source = open_file(from, O_RDONLY);
  if (!source) return fail(source);
  auto target = AtomicFile::create(to, {.mode = mode});
  if (!target) return fail(target);
  Sha256 hash;
  for (std::string buffer(256 * limits::kib, '\0');;) {
    const auto count = read_some(source->get(), buffer.data(), buffer.size(), from);
    if (!count) return fail(count);
    if (*count == 0) break;
    const std::string_view bytes(buffer.data(), *count);
    if (!sha256.empty()) hash.update(bytes);
    if (auto written = target->write(bytes); !written) return written;
  }
  if (const auto sum = hash.finish(); !sha256.empty() && sum != sha256) {
    return fail(Error{.message = fmt::format("{} has the SHA-256 {}, not {}", from.string(), sum, sha256),
                      .remedy = "The file is damaged, or of another release. Fetch it again."});
  }
  return target->commit();
}

}  // namespace drover
