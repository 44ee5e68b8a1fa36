// How much a hub keeps in memory of what one node says. The stored events stay whole.
#pragma once

#include <cstddef>

#include "base/limits.hpp"
#include "model/node_state.hpp"

namespace drover::model {

inline constexpr std::size_t state_name_bytes = limits::kib;
inline constexpr std::size_t state_text_bytes = 8 * limits::kib;
inline constexpr std::size_t state_list_bytes = 256 * limits::kib;  // of the steps, the probes and the findings, each

// Shortens names and texts, in such a way that a finding is still found by its id.
EventBody shortened(EventBody body);
void shorten_texts(NodeState& state);

// Drops the oldest steps and probes, and the findings that rank last, until each list fits. True if it dropped any.
bool drop_excess(NodeState& state);

// About what it takes to store.
std::size_t weight_of(const NodeState& state);

}  // namespace drover::model
