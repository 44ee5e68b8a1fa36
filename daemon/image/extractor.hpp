// Writes the members of tar streams beneath one folder, and nowhere else. It blocks.
//
// As with the stock agent, a file gets its mode & 0755 and a folder 0755; owners, times, attributes, devices and FIFOs
// are left out.
#pragma once

#include <string>
#include <unordered_set>

#include "image/beneath.hpp"
#include "image/tar_reader.hpp"

namespace drover::image {

class Extractor {
 public:
  // When the disk starts to get the data. `at_once` shortens the wait of a caller who will sync it.
  enum class Writeback { later, at_once };

  // The destination must be empty, since whatever it holds may be replaced or cleared.
  static Result<Extractor> open(const Path& destination, Writeback writeback = Writeback::later);

  // Each stream goes over the last: whiteouts remove, and anything may replace anything. An error names the member.
  // What was written before it stays.
  Status extract(TarReader& reader);
  // Empties the destination.
  Status clear();

 private:
  Extractor(Fd root, Writeback writeback) : root_(std::move(root)), writeback_(writeback) {}

  Status place(const Member& member, TarReader& reader);
  Status write_data(const Folder& parent, const std::string& name, const Member& member, TarReader& reader);
  Status copy_data(TarReader& reader, int file);
  Status link_to(const Folder& parent, const std::string& name, const std::string& target) const;
  Status white_out(const Folder& parent, const std::string& marker);
  Status hide_lower(const Folder& parent, const std::string& name);
  Status hide_lower_children(const Folder& folder);
  void remember(std::string_view path);

  Fd root_;
  Writeback writeback_;
  std::string buffer_ = std::string(4 * block_bytes, '\0');
  std::string being_written_ = buffer_;
  std::unordered_set<std::size_t> in_this_layer_;  // hashes of paths, so that long names cost no memory
};

}  // namespace drover::image
