// Letting a binary that no package installed start under SELinux and fapolicyd. Where a host has neither, nothing
// happens.
#pragma once

#include "base/files.hpp"
#include "base/task.hpp"

namespace drover::enroll {

// A failure is not reported here: it shows when the program does not start.
Task<> admit_program(const Path& path);
Task<> forget_program(const Path& path);

}  // namespace drover::enroll
