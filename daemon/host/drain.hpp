// Pipes that a finished child has left to a process in the background. That one would die of SIGPIPE if they were
// closed, and block if they were kept without being read.
#pragma once

#include "base/files.hpp"

namespace drover::host {

// Reads the non-blocking pipe until its last writer closes it, and discards what comes. One thread serves all, at a
// pace that costs little however fast they are written. Beyond 512 pipes the oldest is closed, so that a periodic
// instruction that leaves a process each time cannot use up the agent's descriptors.
void drain_in_background(Fd pipe);

}  // namespace drover::host
