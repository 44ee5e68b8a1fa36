#include "archives.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <map>

#include "base/crypto.hpp"
#include "support/testing.hpp"

namespace drover::testing {
namespace {

using ItemKind = image::Member::Kind;

void write_item(archive* writer, const TarItem& item) {
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(), archive_entry_free);
  const std::map<ItemKind, unsigned> types{{ItemKind::file, AE_IFREG},
                                           {ItemKind::hard_link, AE_IFREG},
                                           {ItemKind::directory, AE_IFDIR},
                                           {ItemKind::symlink, AE_IFLNK},
                                           {ItemKind::other, AE_IFIFO}};
  archive_entry_set_pathname(entry.get(), item.name.c_str());
  archive_entry_set_filetype(entry.get(), types.at(item.kind));
  archive_entry_set_perm(entry.get(), item.mode);
  if (item.kind == ItemKind::symlink) archive_entry_set_symlink(entry.get(), item.content.c_str());
  if (item.kind == ItemKind::hard_link) archive_entry_set_hardlink(entry.get(), item.content.c_str());
  if (item.kind == ItemKind::file) archive_entry_set_size(entry.get(), static_cast<la_int64_t>(item.content.size()));
  REQUIRE(archive_write_header(writer, entry.get()) >= ARCHIVE_WARN);
  if (item.kind == ItemKind::file) archive_write_data(writer, item.content.data(), item.content.size());
}

}  // namespace

TarItem file_item(std::string name, std::string content, mode_t mode) {
  return {ItemKind::file, std::move(name), std::move(content), mode};
}

TarItem folder_item(std::string name) {
  return {ItemKind::directory, std::move(name), "", 0700};
}

TarItem symlink_item(std::string name, std::string target) {
  return {ItemKind::symlink, std::move(name), std::move(target)};
}

TarItem hard_link_item(std::string name, std::string target) {
  return {ItemKind::hard_link, std::move(name), std::move(target)};
}

std::string make_tar(const std::vector<TarItem>& items, Packing packing) {
  std::string bytes;
  const std::unique_ptr<archive, int (*)(archive*)> writer(archive_write_new(), archive_write_free);
  archive_write_set_format_pax_restricted(writer.get());
  if (packing == Packing::gzip) archive_write_add_filter_gzip(writer.get());
  if (packing == Packing::zstd) archive_write_add_filter_zstd(writer.get());
  if (packing == Packing::bzip2) archive_write_add_filter_bzip2(writer.get());
  if (packing == Packing::lz4) archive_write_add_filter_lz4(writer.get());
  archive_write_set_bytes_in_last_block(writer.get(), 1);
  const auto append = [](archive*, void* all, const void* block, std::size_t size) {
    static_cast<std::string*>(all)->append(static_cast<const char*>(block), size);
    return static_cast<la_ssize_t>(size);
  };
  REQUIRE(archive_write_open(writer.get(), &bytes, nullptr, append, nullptr) == ARCHIVE_OK);
  for (const auto& item : items) write_item(writer.get(), item);
  REQUIRE(archive_write_close(writer.get()) == ARCHIVE_OK);
  return bytes;
}

std::string noise(std::size_t size) {
  std::string bytes;
  while (bytes.size() < size) bytes += must(from_base64(sha256_hex(std::to_string(bytes.size()))));
  return bytes.substr(0, size);
}

std::string describe_tree(const Path& root) {
  std::map<Path, std::string> entries;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) {
    auto& words = entries[entry.path().lexically_relative(root)];
    if (entry.is_symlink()) {
      words = "->" + std::filesystem::read_symlink(entry).string();
    } else {
      words = entry.is_directory() ? "/" : "=" + must(read_file(entry));
    }
  }
  std::vector<std::string> all;
  all.reserve(entries.size());
  for (const auto& [name, words] : entries) all.push_back(name.string() + words);
  return text::join(all, " ");
}

}  // namespace drover::testing
