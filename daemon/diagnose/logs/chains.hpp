// Go programs report an error as a chain, "step: smaller step: reason". A table of steps and one of reasons name the
// fault for each pair, also for those that no signature lists.
#pragma once

#include <initializer_list>
#include <list>
#include <span>
#include <string>
#include <string_view>

#include "diagnose/logs/signature.hpp"

namespace drover::diagnose {

enum class ReasonKind {
  dns,
  refused,
  timeout,
  untrusted,
  wrong_name,
  unsupported,
  denied,
  missing,
  no_pem,
  damaged,
  malformed,
  no_address,
  no_ipv6
};

struct ChainReason {
  ReasonKind kind;
  std::string_view literals;  // as in a Signature
  std::string_view phrase;
  const model::Fault* fault = nullptr;  // whatever the step, unless that says otherwise
};

struct ChainStep {
  struct Exception {
    ReasonKind kind;
    const model::Fault* fault;  // null where the pair says nothing
  };

  std::string_view literals;
  std::string_view phrase;              // follows "cannot"
  const model::Fault* fault = nullptr;  // for a reason that has no fault of its own, or is not in the table
  std::initializer_list<Exception> exceptions;
  bool only_at_exit = false;  // healthy nodes have errors with these words too
};

// In each table the first that fits wins.
std::span<const ChainStep> chain_steps();
std::span<const ChainReason> chain_reasons();
// For an exit of etcd itself that names no step.
const ChainStep& etcd_step();

// Makes the signatures of the pairs that a log has, and keeps them.
class Chains {
 public:
  // Null where the pair names no fault. An exit needs only one of the two. An error that the program outlives needs
  // both, and counts once it has lasted.
  const Signature* signature_for(const ChainStep* step, const ChainReason* reason, bool fatal);

 private:
  struct Pair {
    const ChainStep* step;
    const ChainReason* reason;
    std::string summary;
    Signature signature;
  };

  std::list<Pair> pairs_;
};

}  // namespace drover::diagnose
