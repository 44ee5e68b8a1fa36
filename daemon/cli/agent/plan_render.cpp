// `drover plan render`: the plan that a hub would give a node, with placeholders for what only a hub knows.
#include <memory>

#include <fmt/format.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "cli/agent/plan.hpp"
#include "cli/common/output.hpp"
#include "cli/common/role_flags.hpp"
#include "plans/rke2/render.hpp"

namespace drover::cli {
namespace {

struct RenderOptions {
  std::string file;
  RoleFlags roles;
  std::vector<std::string> labels;
  std::vector<std::string> taints;
  std::string node_name;
  std::string address;
  std::string internal_address;
  std::string architecture{drover::architecture()};
  std::string join;
  std::string artifacts_url;
  bool json = false;
};

Result<model::NodeSpec> node_to_render(const RenderOptions& options) {
  model::NodeSpec node{.architecture = options.architecture};
  if (node.architecture != "amd64" && node.architecture != "arm64") {
    return bad_input(fmt::format("there are no releases for '{}'", node.architecture), "Give --arch amd64 or arm64.");
  }
  Status status;
  const auto take = [&](auto parsed, auto& target) {
    if (parsed) target = std::move(*parsed);
    if (!parsed && status) status = fail(parsed);
  };
  take(options.roles.required_roles(), node.roles);
  take(model::parse_labels(options.labels), node.labels);
  take(model::parse_taints(options.taints), node.taints);
  take(model::parse_addresses(options.address), node.addresses);
  take(model::parse_addresses(options.internal_address), node.internal_addresses);
  if (!options.node_name.empty()) take(model::parse_node_name(options.node_name), node.node_name);
  return status.map([&] { return node; });
}

Result<std::string> server_to_join(const RenderOptions& options, const plans::Cluster& cluster) {
  auto given = std::string(text::trim(options.join));
  if (given.empty() && options.roles.roles().etcd) return given;
  if (given.empty()) {
    note("Only an etcd node can found a cluster, so the server's address is a placeholder. Give it with --join.");
    given = "server.invalid";
  }
  while (given.ends_with('/')) given.pop_back();
  constexpr std::string_view scheme = "https://";
  if (given.starts_with(scheme) && given.find_first_of("/ ", scheme.size()) == std::string::npos) return given;
  if (!given.empty() && (model::parse_addresses(given) || model::parse_node_name(given)) &&
      !text::contains(given, ",")) {
    return plans::supervisor_url(cluster, given);
  }
  return bad_input(
      fmt::format("--join cannot be '{}'", text::one_line(options.join)),
      fmt::format("Give a server's address, or a URL such as {}.", plans::supervisor_url(cluster, "10.0.0.1")));
}

// It asks no server: the sums come from a local `artifacts` folder, or are placeholders.
std::vector<plans::ReleaseFile> files_to_render(const RenderOptions& options, const plans::Cluster& cluster) {
  const auto runtime = plans::runtime_file_name(cluster.version, options.architecture);
  auto base = cluster.artifacts.empty() ? plans::default_release_url(cluster.version) : cluster.artifacts;
  std::vector<std::string> names{runtime};
  std::map<std::string, std::string> sums;
  if (!text::contains(base, "://")) {
    auto folder = Path(options.file).parent_path() / cluster.artifacts;
    base = "/v1/artifacts";
    if (path_exists(folder / cluster.version.text)) {
      folder /= cluster.version.text;
      base += "/" + text::replace_all(cluster.version.text, "+", "%2B");
    }
    sums = plans::parse_checksums(read_file(folder / plans::checksum_file_name(options.architecture)).value_or(""));
    for (const auto& name : plans::image_file_names(cluster, options.architecture)) {
      if (path_exists(folder / name)) names.push_back(name);
    }
    if (options.artifacts_url.empty())
      note("The downloads are paths on the hub. For another server, give --artifacts-url.");
  }
  if (!options.artifacts_url.empty()) base = options.artifacts_url;
  while (base.ends_with('/')) base.pop_back();
  std::vector<plans::ReleaseFile> files;
  for (const auto& name : names) {
    if (sums.emplace(name, std::string(64, '0')).second) {
      note(fmt::format("The sum of {} is a placeholder: no local artifacts folder lists it.", name));
    }
    files.push_back({name, fmt::format("{}/{}", base, name), sums[name]});
  }
  return files;
}

Result<Exit> print_rendered_plan(const RenderOptions& options) {
  const auto node = node_to_render(options);
  if (!node) return fail(node);
  const auto cluster = read_plan_input(options.file).and_then([&](const std::string& source) {
    return plans::parse_cluster(source, options.file);
  });
  if (!cluster) return fail(cluster);
  note_problems(cluster->warnings);
  const auto join_url = server_to_join(options, *cluster);
  if (!join_url) return fail(join_url);
  const auto plan = plans::render_plan(*cluster, *node,
                                       {.join_url = *join_url,
                                        .server_token = Secret("placeholder-server-token"),
                                        .agent_token = Secret("placeholder-agent-token"),
                                        .release_files = files_to_render(options, *cluster)});
  if (!plan) return fail(plan);
  for (const auto& [key, value] : node->labels) {
    if (!model::kubelet_may_set_label(key)) note("A kubelet may not set " + key + "; the hub sets it through the API.");
  }
  note("The tokens are placeholders.");
  print(plans::serialize(*plan));
  return Exit::fine;
}

}  // namespace

void declare_plan_render(Command& plan) {
  auto options = std::make_shared<RenderOptions>();
  auto command = plan.subcommand("render", "Print a node's plan, with placeholder tokens");
  command.required("-f,--file", options->file, "The cluster.yaml, or - for standard input");
  options->roles.declare(command);
  command.option("-l,--label", options->labels, "A label of the node, key=value; repeats");
  command.option("--taint,--taints", options->taints, "A taint of the node, key=value:Effect; repeats");
  command.option("-n,--node-name", options->node_name, "The Node's name");
  command.option("--address", options->address, "The node's external IP addresses");
  command.option("-i,--internal-address", options->internal_address, "The node's internal IP addresses");
  command.option("--arch", options->architecture, "amd64 or arm64");
  command.option("--join", options->join, "The URL or address of a server; without it an etcd node founds the cluster");
  command.option("--artifacts-url", options->artifacts_url, "Where the node downloads the release files");
  command.json_flag(options->json);
  command.action([options] { return print_rendered_plan(*options); });
}

}  // namespace drover::cli
