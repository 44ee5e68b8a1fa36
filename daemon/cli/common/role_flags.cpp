#include "cli/common/role_flags.hpp"

namespace drover::cli {

void RoleFlags::declare(Command& command) {
  command.flag("-e,--etcd", named.etcd, "The etcd role");
  command.flag("-p,--controlplane", named.control_plane, "The control-plane role");
  command.flag("-w,--worker", named.worker, "The worker role");
  command.flag("-a,--all-roles", all, "All three roles");
}

model::Roles RoleFlags::roles() const {
  return all ? model::Roles{true, true, true} : named;
}

Result<model::Roles> RoleFlags::required_roles() const {
  if (roles().any()) return roles();
  return bad_input("no role was given", "Add --etcd, --controlplane or --worker, or --all-roles.");
}

}  // namespace drover::cli
