// The role flags, as every command that takes them spells them.
#pragma once

#include "cli/common/command.hpp"
#include "model/node_spec.hpp"

namespace drover::cli {

struct RoleFlags {
  model::Roles named;
  bool all = false;

  void declare(Command& command);
  model::Roles roles() const;
  // The same, but no role at all is bad input.
  Result<model::Roles> required_roles() const;
};

}  // namespace drover::cli
