// Paths resolved one name at a time from a folder's descriptor, so that none leads out of it. The kernel's own way,
// openat2, is missing from RHEL 8.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/files.hpp"

namespace drover::image {

using Names = std::vector<std::string>;

// Without ".", ".." and empty names. A leading "/" means the top of the archive; climbing above that is an error.
Result<Names> clean_path(std::string_view path);

struct Folder {
  Fd descriptor;
  std::string path;  // from the root, free of symlinks: "" or "/usr/lib"
};

enum class Missing { create, refuse };

// Follows a symlink only while it stays beneath `root`. An absolute one never does.
Result<Folder> open_beneath(int root, const Names& names, Missing missing);

// The folder of that name itself, never a symlink's target. On failure errno is set.
Fd open_subfolder(int parent, const std::string& name);
Result<Names> names_in(int folder);
// Removes a file, a symlink or a whole folder. A missing one is no error.
Status remove_at(int parent, const std::string& name);

}  // namespace drover::image
