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
  enum class Style {
    layers,   // each stream goes over the last: whiteouts remove, and anything may replace anything
    install,  // files are synced; a folder that is there, or a symlink to one, is never replaced
  };

  static Result<Extractor> open(const Path& destination, Style style);

  // An error names the member. What was written before it stays.
  Status extract(TarReader& reader);
  // Empties the destination.
  Status clear();

 private:
  Extractor(Fd root, Style style) : root_(std::move(root)), style_(style) {}

  Status place(const Member& member, TarReader& reader);
  Status make_room(const Folder& parent, const std::string& name, Member::Kind kind) const;
  Status write_data(const Folder& parent, const std::string& name, const Member& member, TarReader& reader);
  Status copy_data(TarReader& reader, int file);
  Status link_to(const Folder& parent, const std::string& name, const std::string& target) const;
  Status white_out(const Folder& parent, const std::string& marker);
  Status hide_lower(const Folder& parent, const std::string& name);
  Status hide_lower_children(const Folder& folder);
  void remember(std::string_view path);

  Fd root_;
  Style style_;
  std::string buffer_ = std::string(4 * block_bytes, '\0');
  std::string being_written_ = buffer_;
  std::unordered_set<std::size_t> in_this_layer_;  // hashes of paths, so that long names cost no memory
};

}  // namespace drover::image
