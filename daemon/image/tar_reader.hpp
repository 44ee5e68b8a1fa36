// Reads a tar stream, plain or compressed with gzip, zstd, bzip2 or lz4, one member after another. It blocks.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/files.hpp"

struct archive;

namespace drover::image {

// Fills part of the buffer, and gives how much; 0 at the end.
using ByteSource = std::function<Result<std::size_t>(std::span<char>)>;

inline constexpr std::size_t block_bytes = 128 * limits::kib;

Result<ByteSource> file_source(const Path& path);
// Reads to the end, for the sake of whatever watches the bytes go by.
Status drain(const ByteSource& source);

struct Member {
  enum class Kind { file, directory, symlink, hard_link, other };
  Kind kind = Kind::other;
  std::string name;
  std::string link;  // the target, of either kind of link
  mode_t mode = 0;
  std::uint64_t size = 0;
};

// Over the whole stream, and counted before a member's data is read.
struct TarLimits {
  std::size_t members = 250'000;
  std::uint64_t bytes = std::uint64_t{16} * 1024 * limits::mib;
  // For messages: the two above count down.
  std::size_t all_members = members;
  std::uint64_t all_bytes = bytes;
};

// Damage gives image.archive-invalid, with the place. An error of the source comes back as it is.
class TarReader {
 public:
  explicit TarReader(ByteSource source, TarLimits bounds = {});
  TarReader(const TarReader&) = delete;
  TarReader& operator=(const TarReader&) = delete;
  ~TarReader();

  // Nothing at the end.
  Result<std::optional<Member>> next();
  // The current member's data.
  Result<std::size_t> read(std::span<char> buffer);

  bool compressed() const;
  // What is left of the bounds.
  TarLimits remaining() const { return remaining_; }

 private:
  Status open();
  Failure damaged(std::string_view preposition) const;

  ByteSource source_;
  TarLimits remaining_;
  std::string block_;
  std::string current_;
  std::optional<Error> source_error_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

// A name from an archive, fit for a message.
std::string show_name(std::string_view name);

}  // namespace drover::image
