// Whether the kubelet accepts one flag's value, taken by itself.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.hpp"
#include "plans/rke2/kubelet_flags.hpp"

namespace drover::plans {

// The error's message says what is wrong with the value, and its remedy how to write it.
Status check_kubelet_value(const KubeletFlag& flag, std::string_view value, int minor);

// Kubernetes' quantities: 250m, 1.5Gi, 1e3.
std::optional<double> parse_quantity(std::string_view value);
// As Go reads them: 0x10 and 010 are hexadecimal and octal, and a duration, given here in seconds, has no unit of days.
std::optional<std::int64_t> parse_go_integer(std::string_view value);
std::optional<double> parse_go_duration(std::string_view value);
std::optional<bool> parse_go_bool(std::string_view value);

// "a=1, b=2" as trimmed pairs. Nothing where a piece lacks `between`.
using Pairs = std::vector<std::pair<std::string, std::string>>;
std::optional<Pairs> parse_pairs(std::string_view value, char between = '=');

}  // namespace drover::plans
