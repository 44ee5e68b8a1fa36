// What HTTP clients and servers share.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace drover::net {

using Headers = std::vector<std::pair<std::string, std::string>>;

// The first header of that name in any letter case, or the empty string.
std::string header(const Headers& headers, std::string_view name);

}  // namespace drover::net
