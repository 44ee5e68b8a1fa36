#include "image/tar_reader.hpp"

#include <algorithm>
#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>

#include "base/text.hpp"
#include "image/errors.hpp"

namespace drover::image {
namespace {

std::string or_empty(const char* value) {
  return value == nullptr ? "" : value;
}

Member member_of(archive_entry* entry) {
  Member member{.name = or_empty(archive_entry_pathname(entry)),
                .link = or_empty(archive_entry_hardlink(entry)),
                .mode = archive_entry_perm(entry),
                .size = static_cast<std::uint64_t>(std::max<la_int64_t>(archive_entry_size(entry), 0))};
  const auto type = archive_entry_filetype(entry);
  if (!member.link.empty()) {
    member.kind = Member::Kind::hard_link;
  } else if (type == AE_IFREG) {
    member.kind = Member::Kind::file;
  } else if (type == AE_IFDIR) {
    member.kind = Member::Kind::directory;
  } else if (type == AE_IFLNK) {
    member.kind = Member::Kind::symlink;
    member.link = or_empty(archive_entry_symlink(entry));
  }
  return member;
}

}  // namespace

Result<ByteSource> file_source(const Path& path) {
  auto opened = open_file(path, O_RDONLY);
  if (!opened) return fail(opened);
  return [file = std::make_shared<Fd>(std::move(*opened)), path](std::span<char> buffer) {
    return read_some(file->get(), buffer.data(), buffer.size(), path);
  };
}

Status drain(const ByteSource& source) {
  for (std::string buffer(block_bytes, '\0');;) {
    const auto count = source(buffer);
    if (!count) return fail(count);
    if (*count == 0) return {};
  }
}

std::string show_name(std::string_view name) {
  return '"' + text::shorten(text::one_line(name), 200) + '"';
}

TarReader::TarReader(ByteSource source, TarLimits bounds)
    : source_(std::move(source)), remaining_(bounds), block_(block_bytes, '\0'), archive_(nullptr, archive_read_free) {}

TarReader::~TarReader() = default;

Status TarReader::open() {
  archive_.reset(archive_read_new());
  archive_read_support_format_tar(archive_.get());
  // Only these are linked in. For any other filter libarchive would run an outside program.
  archive_read_support_filter_gzip(archive_.get());
  archive_read_support_filter_zstd(archive_.get());
  archive_read_support_filter_bzip2(archive_.get());
  archive_read_support_filter_lz4(archive_.get());
  const auto pull = [](archive*, void* reader, const void** block) -> la_ssize_t {
    auto& self = *static_cast<TarReader*>(reader);
    *block = self.block_.data();
    const auto count = self.source_(self.block_);
    if (count) return static_cast<la_ssize_t>(*count);
    self.source_error_ = count.error();
    return ARCHIVE_FATAL;
  };
  if (archive_read_open(archive_.get(), this, nullptr, pull, nullptr) != ARCHIVE_OK) return damaged("after");
  return {};
}

Failure TarReader::damaged(std::string_view preposition) const {
  if (source_error_) return fail(*source_error_);
  const auto place = current_.empty() ? "at its start" : std::string(preposition) + " member " + show_name(current_);
  auto reason = text::one_line(or_empty(archive_error_string(archive_.get())));
  // libzstd refuses a larger one by default.
  if (text::contains(reason, "too much memory")) reason += ": the limit on the window is 128 MiB";
  return failure(code::archive_invalid,
                 "not a readable tar archive " + place + ": " + (reason.empty() ? "it is cut short" : reason));
}

Result<std::optional<Member>> TarReader::next() {
  if (!archive_) {
    if (auto opened = open(); !opened) return fail(opened);
  }
  archive_entry* entry = nullptr;
  const int status = archive_read_next_header(archive_.get(), &entry);
  if (status == ARCHIVE_EOF && !source_error_) return std::nullopt;
  // A name that is not in the locale's character set gives a warning, and keeps its bytes.
  if (status != ARCHIVE_OK && status != ARCHIVE_WARN) return damaged("in or after");
  auto member = member_of(entry);
  current_ = member.name;
  if (remaining_.members == 0) {
    return failure(code::archive_invalid, "member " + show_name(current_) + " is over the limit on members, which is " +
                                              std::to_string(remaining_.all_members));
  }
  if (member.size > remaining_.bytes) {
    return failure(code::archive_invalid, "member " + show_name(current_) + " of " + text::format_bytes(member.size) +
                                              " is over the limit on the unpacked size, which is " +
                                              text::format_bytes(remaining_.all_bytes));
  }
  --remaining_.members;
  remaining_.bytes -= member.size;
  return member;
}

Result<std::size_t> TarReader::read(std::span<char> buffer) {
  const auto count = archive_read_data(archive_.get(), buffer.data(), buffer.size());
  if (count < 0) return damaged("in");
  return static_cast<std::size_t>(count);
}

bool TarReader::compressed() const {
  return archive_ && archive_filter_code(archive_.get(), 0) != ARCHIVE_FILTER_NONE;
}

}  // namespace drover::image
