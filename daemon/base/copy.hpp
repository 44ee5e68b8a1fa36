// Copying a file of any size, so that its new place holds all of it or none.
#pragma once

#include <string_view>

#include "base/files.hpp"

namespace drover {

// With a `sha256`, the copy takes its place only if the bytes that were copied have that sum.
Status copy_into_place(const Path& from, const Path& to, mode_t mode, std::string_view sha256 = {});

}  // namespace drover
