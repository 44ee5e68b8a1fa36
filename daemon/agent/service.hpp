// The agent as a systemd service: the lock against a second agent, readiness, the watchdog, the status line, SIGTERM.
#pragma once

#include "base/result.hpp"

namespace drover::agent {

// Until SIGTERM or SIGINT. An error means that it could not start.
Status run_service();

}  // namespace drover::agent
