// Clusters, nodes and plans for the tests of plans/rke2.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "plans/rke2/render.hpp"
#include "support/testing.hpp"

namespace drover::plans::fixtures {

using testing::error_of;
using testing::Has;
using testing::must;
using Strings = std::vector<std::string>;

inline constexpr const char* rke2_line = "kubernetesVersion: v1.34.3+rke2r1\n";
inline constexpr const char* k3s_line = "kubernetesVersion: v1.34.3+k3s1\n";

inline Cluster cluster_with(const std::string& rest = {}, const std::string& first_line = rke2_line) {
  return must(parse_cluster(first_line + rest));
}

inline Cluster cluster_with_config(const std::string& flow_map, const std::string& first_line = rke2_line) {
  return cluster_with("machineGlobalConfig: " + flow_map, first_line);
}

inline model::NodeSpec node_with(const std::string& roles, model::Labels labels = {}) {
  return {.roles = must(model::parse_roles({roles})),
          .hostname = "n1",
          .architecture = "amd64",
          .labels = std::move(labels)};
}

inline RenderInputs inputs_for(const Cluster& cluster, std::string join_url = "https://10.0.0.1:9345") {
  const auto name = runtime_file_name(cluster.version, "amd64");
  return {.join_url = std::move(join_url),
          .server_token = Secret("the-server-token"),
          .agent_token = Secret("the-agent-token"),
          .release_files = {{name, "/files/" + name, std::string(64, 'a')}}};
}

inline Plan plan_for(const Cluster& cluster, const model::NodeSpec& node) {
  return must(render_plan(cluster, node, inputs_for(cluster)));
}

// As the runtime will read it.
inline Config config_in(const Plan& plan) {
  return must(merge_config({{plan.files.at(0).path, plan.files.at(0).content}}));
}

inline const File& file_in(const Plan& plan, const std::string& path) {
  const auto found = std::ranges::find(plan.files, path, &File::path);
  REQUIRE_MESSAGE(found != plan.files.end(), path);
  return *found;
}

inline std::string joined(const Strings& strings) {
  return text::join(strings, " ");
}

inline std::string report_of(const Problems& problems) {
  std::string lines;
  for (const auto& problem : problems) lines += (problem.fatal ? "error " : "warning ") + to_string(problem) + "\n";
  return lines;
}

}  // namespace drover::plans::fixtures
