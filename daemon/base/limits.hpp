// Bounds on what drover reads from outside. Each is far above real use.
#pragma once

#include <cstddef>

namespace drover::limits {

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = 1024 * kib;

inline constexpr std::size_t plan_bytes = 8 * mib;
inline constexpr std::size_t message_bytes = 20 * mib;  // a plan as a JSON string, escapes included
inline constexpr std::size_t config_bytes = 4 * mib;
inline constexpr std::size_t nesting_depth = 64;
inline constexpr std::size_t yaml_nodes = 200'000;  // counted with aliases expanded
inline constexpr std::size_t yaml_text_bytes = 16 * mib;
inline constexpr std::size_t output_line_bytes = 4 * kib;
inline constexpr std::size_t spool_bytes = 16 * mib;

}  // namespace drover::limits
