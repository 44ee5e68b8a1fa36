// Tar archives written for the tests, and folders put into words to compare with.
#pragma once

#include <string>
#include <vector>

#include "image/tar_reader.hpp"

namespace drover::testing {

struct TarItem {
  image::Member::Kind kind;
  std::string name;
  std::string content;  // of a link, its target
  mode_t mode = 0644;
};

TarItem file_item(std::string name, std::string content, mode_t mode = 0644);
TarItem folder_item(std::string name);
TarItem symlink_item(std::string name, std::string target);
TarItem hard_link_item(std::string name, std::string target);

enum class Packing { plain, gzip, zstd, bzip2, lz4 };
std::string make_tar(const std::vector<TarItem>& items, Packing packing = Packing::plain);

// Bytes that do not compress.
std::string noise(std::size_t size);

// In name order: "bin/ bin/run=content link->target".
std::string describe_tree(const Path& root);

}  // namespace drover::testing
