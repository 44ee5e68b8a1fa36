// How long a hub needs to check a cluster.yaml and to render and validate a plan for each of its nodes.
#include <chrono>
#include <iostream>

#include <fmt/format.h>

#include "plans/rke2/checks.hpp"
#include "plans/rke2/render.hpp"

namespace drover::plans {
namespace {

constexpr int node_count = 5000;
constexpr int pool_count = 20;

std::string cluster_text() {
  std::string source = R"(
kubernetesVersion: v1.34.3+rke2r1
registries:
  mirrors: {docker.io: {endpoint: ["https://registry.example.com"]}}
agentEnvVars: [{name: HTTPS_PROXY, value: "http://proxy.example.com:3128"}]
machineGlobalConfig:
  cni: calico
  kubelet-arg:
    - kube-reserved=cpu=250m,memory=768Mi
    - eviction-hard=memory.available<300Mi,nodefs.available<8%
machineSelectorConfig:
)";
  for (int pool = 0; pool < pool_count; ++pool) {
    source += fmt::format(
        "  - machineLabelSelector: {{matchLabels: {{pool: p{}}}}}\n"
        "    config: {{kubelet-arg+: [cpu-manager-policy=static, max-pods={}]}}\n",
        pool, 100 + pool);
  }
  return source;
}

model::NodeSpec node_number(int number) {
  return {.roles = {.etcd = number < 3, .control_plane = number < 3, .worker = number >= 3},
          .node_name = fmt::format("node-{}", number),
          .architecture = "amd64",
          .internal_addresses = {fmt::format("10.1.{}.{}", number / 250, number % 250 + 1)},
          .labels = {{"pool", fmt::format("p{}", number % pool_count)}, {"rack", fmt::format("r{}", number / 40)}}};
}

// The bytes of all plans. Each is validated twice: as it is rendered, and as `drover plan check` would.
Result<std::size_t> render_all() {
  const auto cluster = parse_cluster(cluster_text());
  if (!cluster) return fail(cluster);
  const auto tarball = runtime_file_name(cluster->version, "amd64");
  const RenderInputs inputs{.join_url = supervisor_url(*cluster, "10.1.0.1"),
                            .server_token = Secret(std::string(64, 'a')),
                            .agent_token = Secret(std::string(64, 'b')),
                            .release_files = {{tarball, "/v1/artifacts/" + tarball, std::string(64, 'c')}}};
  std::size_t bytes = 0;
  for (int number = 0; number < node_count; ++number) {
    const auto plan = render_plan(*cluster, node_number(number), inputs);
    if (!plan) return fail(plan);
    if (auto valid = refuse_if_fatal(check_plan(*plan)); !valid) return fail(valid);
    bytes += serialize(*plan).size();
  }
  return bytes;
}

int measure() {
  const auto start = std::chrono::steady_clock::now();
  const auto bytes = render_all();
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  if (!bytes) {
    std::cerr << bytes.error().message << '\n';
    return 1;
  }
  std::cout << fmt::format(R"({{"name":"render","nodes":{},"plan_bytes":{},"seconds":{:.3f},"budget_seconds":2}})",
                           node_count, *bytes, taken.count())
            << '\n';
  return 0;
}

}  // namespace
}  // namespace drover::plans

int main() try { return drover::plans::measure(); } catch (...) {
  return 1;
}
