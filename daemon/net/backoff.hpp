// Waits between retries that double up to a limit, with jitter so that a fleet does not come back all at once.
#pragma once

#include "base/time.hpp"

namespace drover::net {

class Backoff {
 public:
  Backoff(Duration first, Duration longest) : first_(first), longest_(longest), ceiling_(first) {}

  // Between half the current ceiling and the ceiling.
  Duration next();
  void reset() { ceiling_ = first_; }

 private:
  Duration first_;
  Duration longest_;
  Duration ceiling_;
};

}  // namespace drover::net
