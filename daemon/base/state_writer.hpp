// Writes a state file (base/state_file.hpp) that is too large to put together in memory.
#pragma once

#include <functional>
#include <string_view>

#include "base/files.hpp"

namespace drover {

// Gives the text between an object's braces, piece by piece, to the function that it is called with.
using MemberWriter = std::function<void(const std::function<void(std::string_view)>&)>;

// Leaves the same file as save_state() would for that object.
Status save_state_in_pieces(const Path& path, const MemberWriter& write_members);

}  // namespace drover
