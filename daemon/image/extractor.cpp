#include "image/extractor.hpp"

#include <cerrno>
#include <fcntl.h>
#include <future>
#include <sys/stat.h>
#include <unistd.h>

#include "image/errors.hpp"

namespace drover::image {
namespace {

constexpr std::string_view whiteout_prefix = ".wh.";
constexpr std::string_view opaque_marker = ".wh..wh..opq";

std::size_t hash_of_path(std::string_view path) {
  return std::hash<std::string_view>()(path);
}

// These come from what the archive asks for, not from the state of the host.
bool is_the_archives_fault(int error_number) {
  return error_number == ENOENT || error_number == ENOTDIR || error_number == EISDIR || error_number == ELOOP ||
         error_number == ENAMETOOLONG || error_number == EEXIST;
}

// A file is never written in place: it may be a link to another.
Status make_room(const Folder& parent, const std::string& name, Member::Kind kind) {
  const int folder = parent.descriptor.get();
  if (kind == Member::Kind::directory && open_subfolder(folder, name)) return {};
  return remove_at(folder, name);
}

}  // namespace

Result<Extractor> Extractor::open(const Path& destination, Writeback writeback) {
  const auto present = list_directory(destination);
  if (!present) return fail(present);
  if (!present->empty()) return fail(destination.string() + " is not empty");
  auto root = open_file(destination, O_RDONLY | O_DIRECTORY);
  if (!root) return fail(root);
  return Extractor(std::move(*root), writeback);
}

Status Extractor::extract(TarReader& reader) {
  in_this_layer_.clear();
  for (;;) {
    const auto member = reader.next();
    if (!member) return fail(member);
    if (!*member) return {};
    if (auto placed = place(**member, reader); !placed) {
      if (is_the_archives_fault(placed.error().os_error)) placed.error().code = code::archive_invalid;
      return fail(placed, "member " + show_name((*member)->name));
    }
  }
}

Status Extractor::clear() {
  in_this_layer_.clear();
  return hide_lower_children({.descriptor = open_subfolder(root_.get(), ".")});
}

Status Extractor::place(const Member& member, TarReader& reader) {
  using Kind = Member::Kind;
  auto names = clean_path(member.name);
  if (!names) return fail(names);
  if (names->empty()) {
    if (member.kind == Kind::directory) return {};
    return failure(code::archive_invalid, "it would replace the destination");
  }
  const auto name = names->back();
  const auto parent = open_beneath(root_.get(), {names->begin(), names->end() - 1}, Missing::create);
  if (!parent) return fail(parent);
  remember(parent->path);
  if (name.starts_with(whiteout_prefix)) return white_out(*parent, name);
  remember(parent->path + "/" + name);
  if (auto room = make_room(*parent, name, member.kind); !room) return room;
  switch (member.kind) {
    case Kind::file:
      return write_data(*parent, name, member, reader);
    case Kind::directory:
      return open_beneath(root_.get(), *names, Missing::create).map([](const Folder&) {});
    case Kind::hard_link:
      return link_to(*parent, name, member.link);
    case Kind::symlink:
      if (::symlinkat(member.link.c_str(), parent->descriptor.get(), name.c_str()) == 0) return {};
      return os_failure(errno, "making the symlink");
    case Kind::other:
      break;
  }
  return {};
}

Status Extractor::write_data(const Folder& parent, const std::string& name, const Member& member, TarReader& reader) {
  const mode_t mode = member.mode & 0755U;
  const Fd file(::openat(parent.descriptor.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) return os_failure(errno, "creating it");
  if (auto copied = copy_data(reader, file.get()); !copied) return copied;
  if (::fchmod(file.get(), mode == 0 ? 0755 : mode) != 0) return os_failure(errno, "setting its mode");
  return {};
}

// Filling the kernel's pages takes about as long as decompressing, so a large file gets a second thread for it.
Status Extractor::copy_data(TarReader& reader, int file) {
  for (std::future<Status> writing;;) {
    const auto count = reader.read(buffer_);
    if (auto written = writing.valid() ? writing.get() : Status(); !written) return written;
    if (!count) return fail(count);
    if (*count == 0) return {};
    std::swap(buffer_, being_written_);
    const auto write = [&, file, size = *count] {
      auto written = write_all(file, {being_written_.data(), size}, "it");
      if (writeback_ == Writeback::at_once) ::sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE);
      return written;
    };
    // With both, it runs in get() where no thread can be had.
    const auto either = std::launch::async | std::launch::deferred;
    writing = std::async(*count == buffer_.size() ? either : std::launch::deferred, write);
  }
}

Status Extractor::link_to(const Folder& parent, const std::string& name, const std::string& target) const {
  const auto context = "linking to " + show_name(target);
  const auto names = clean_path(target);
  if (!names) return fail(names, context);
  if (names->empty()) return os_failure(EISDIR, context);
  const auto folder = open_beneath(root_.get(), {names->begin(), names->end() - 1}, Missing::refuse);
  if (!folder) return fail(folder, context);
  if (open_subfolder(folder->descriptor.get(), names->back())) return os_failure(EISDIR, context);
  // Without AT_SYMLINK_FOLLOW, a symlink is linked itself.
  if (::linkat(folder->descriptor.get(), names->back().c_str(), parent.descriptor.get(), name.c_str(), 0) == 0) {
    return {};
  }
  return os_failure(errno, context);
}

Status Extractor::white_out(const Folder& parent, const std::string& marker) {
  if (marker == opaque_marker) return hide_lower_children(parent);
  const auto name = marker.substr(whiteout_prefix.size());
  if (name.empty() || name == "." || name == "..") return failure(code::archive_invalid, "the whiteout names no file");
  return hide_lower(parent, name);
}

// A whiteout spares what its own layer brought, wherever in the layer it stands.
Status Extractor::hide_lower(const Folder& parent, const std::string& name) {
  const Folder child{.descriptor = open_subfolder(parent.descriptor.get(), name), .path = parent.path + "/" + name};
  if (!in_this_layer_.contains(hash_of_path(child.path))) return remove_at(parent.descriptor.get(), name);
  return child.descriptor ? hide_lower_children(child) : Status();
}

Status Extractor::hide_lower_children(const Folder& folder) {
  // After one sweep it holds only this layer's files, however many more whiteouts name it. No path ends in "/".
  if (!in_this_layer_.insert(hash_of_path(folder.path + "/")).second) return {};
  const auto names = names_in(folder.descriptor.get());
  if (!names) return fail(names);
  for (const auto& name : *names) {
    if (auto hidden = hide_lower(folder, name); !hidden) return hidden;
  }
  return {};
}

// With the folders above it, which a layer need not list.
void Extractor::remember(std::string_view path) {
  while (!path.empty() && in_this_layer_.insert(hash_of_path(path)).second) path = path.substr(0, path.rfind('/'));
}

}  // namespace drover::image
