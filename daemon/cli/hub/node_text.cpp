#include "cli/hub/node_text.hpp"

#include "base/text.hpp"

namespace drover::cli {

std::string full_name_of(const json::Object& node) {
  const auto cluster = json::string_at(node, "cluster");
  return text::one_line((cluster.empty() ? "" : cluster + "/") + json::string_at(node, "name"));
}

std::string roles_of(const json::Object& node) {
  const auto roles = text::join(json::strings_at(node, "roles"), ",");
  return roles.empty() ? "none" : roles;
}

std::string status_of(const json::Object& node) {
  std::vector<std::string> parts;
  if (!json::bool_at(node, "online")) parts.emplace_back(json::bool_at(node, "revoked") ? "revoked" : "offline");
  if (const auto turn = json::string_at(node, "turn"); !turn.empty()) parts.push_back(turn);
  if (const auto activity = json::string_at(node, "activity"); !activity.empty()) parts.push_back(activity);
  const auto findings = findings_of(node);
  if (!findings.empty() && !findings.front().blocking()) {
    parts.push_back(findings.front().id() + ": " + findings.front().summary);
  }
  return text::one_line(text::join(parts, "; "));
}

std::vector<model::Finding> findings_of(const json::Object& node) {
  return json::list_at(node, "findings", model::finding_from_json);
}

}  // namespace drover::cli
