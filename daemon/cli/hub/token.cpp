#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/common/output.hpp"
#include "cli/common/role_flags.hpp"
#include "cli/hub/client.hpp"
#include "cli/hub/commands.hpp"

namespace drover::cli {
namespace {

struct NewToken {
  HubClient hub;
  RoleFlags roles;
  bool report_only = false;
  bool viewer = false;
  Duration lifetime = 24h;
  std::string description;

  Result<json::Object> create() const {
    if (report_only && roles.roles().any()) return bad_input("--report-only takes no roles: Rancher gives those");
    if (viewer && (report_only || roles.roles().any()))
      return bad_input("--viewer takes no roles and no --report-only");
    const auto allowed = report_only || viewer ? model::Roles() : roles.required_roles();
    if (!allowed) return fail(allowed);
    return hub.call("token-create", {{"kind", viewer        ? "viewer"
                                              : report_only ? "report"
                                                            : "join"},
                                     {"roles", json::from_strings(model::role_names(*allowed))},
                                     {"ttl_ms", lifetime.count()},
                                     {"description", description}});
  }
};

// `key` is the part of the answer that is printed.
void declare_new_token(Command command, const std::string& key) {
  const auto token = std::make_shared<NewToken>();
  token->roles.declare(command);
  command.flag("--report-only", token->report_only, "For nodes under Rancher, which only report their progress");
  if (key == "token") command.flag("--viewer", token->viewer, "For the page, the API and /metrics");
  command.option("--ttl", token->lifetime, "How long it is valid; 0 for no end");
  command.option("--description", token->description, "A note for token list");
  token->hub.declare(command);
  command.action([token, key] {
    return token->hub.show(token->create(), [&](const json::Object& made) {
      print(json::string_at(made, key));
      if (token->viewer && decorated()) note("The page: " + json::string_at(made, "command"));
    });
  });
}

void print_tokens(const json::Object& answer) {
  auto rows = json::list_at(answer, "tokens", [](const json::Object& token) {
    const auto roles = text::join(json::strings_at(token, "roles"), ",");
    const auto expires = parse_time(json::string_at(token, "expires"));
    return std::vector<std::string>{json::string_at(token, "id"),
                                    roles.empty() ? json::string_at(token, "kind") : roles,
                                    json::string_at(token, "state"), expires ? format_time(*expires) : "never",
                                    json::string_at(token, "description")};
  });
  rows.insert(rows.begin(), {"ID", "FOR", "STATE", "EXPIRES", "DESCRIPTION"});
  print(table(rows));
}

void print_revoked(const json::Object& answer) {
  const auto node = json::string_at(answer, "node");
  print(node.empty() ? fmt::format("The token {} is revoked. Nodes that it enrolled are not affected.",
                                   json::string_at(answer, "revoked"))
                     : fmt::format("The credential of {} is revoked, and its connection is cut.", node));
}

}  // namespace

void declare_token(Command& root) {
  declare_new_token(root.subcommand("join-command", "Print the command that joins a host with these roles"), "command");
  auto token = root.subcommand("token", "Create, list and revoke tokens");
  declare_new_token(token.subcommand("create", "Print a new token that is limited to these roles"), "token");

  const auto hub = std::make_shared<HubClient>();
  auto list = token.subcommand("list", "List the tokens, without their secrets");
  hub->declare(list);
  list.action([hub] { return hub->show(hub->call("token-list"), print_tokens); });

  const auto name = std::make_shared<std::string>();
  auto revoke = token.subcommand("revoke", "Revoke a token, or a node's credential");
  revoke.required("ID", *name, "A token's id, or a node's name");
  hub->declare(revoke);
  revoke.action([hub, name] { return hub->show(hub->call("token-revoke", {{"name", *name}}), print_revoked); });
}

}  // namespace drover::cli
