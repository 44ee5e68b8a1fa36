// Replacing by a regular expression with the rules of Go's regexp package, for which registries.yaml is written.
#pragma once

#include <string>
#include <string_view>

#include "base/result.hpp"

namespace drover::image {

// Replaces every match. `replacement` may hold $1, ${1}, $name, ${name} and $$. A bare name is as long as it can be,
// so $1x is the group "1x", and an unknown group is empty. An error says what is wrong with the pattern.
Result<std::string> replace_matches(std::string_view subject, const std::string& pattern, std::string_view replacement);

}  // namespace drover::image
