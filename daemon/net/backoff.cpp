#include "net/backoff.hpp"

#include <algorithm>
#include <random>

namespace drover::net {

Duration Backoff::next() {
  std::random_device entropy;
  const Duration wait(std::uniform_int_distribution(ceiling_.count() / 2, ceiling_.count())(entropy));
  ceiling_ = std::min(ceiling_ * 2, longest_);
  return wait;
}

}  // namespace drover::net
