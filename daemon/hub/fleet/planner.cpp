#include "hub/fleet/planner.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/crypto.hpp"
#include "base/state_file.hpp"
#include "hub/log.hpp"
#include "net/backoff.hpp"

namespace drover::hub {
namespace {

constexpr std::int64_t revisions_kept = 50;

struct ClusterRecord {
  std::string text;
  Path path;
  std::map<std::string, ReleaseFiles> releases;
  TimePoint applied;
  std::string applied_by;
};
DROVER_JSON(ClusterRecord, (text, path, releases, applied, applied_by), .required = "text path")

}  // namespace

Result<std::shared_ptr<Definition>> Definition::parse(ClusterSource source, bool is_new) {
  auto cluster = (is_new ? plans::parse_cluster : plans::reopen_cluster)(source.text, source.path.filename().string());
  if (!cluster) return fail(cluster);
  return std::make_shared<Definition>(Definition{.source = std::move(source), .cluster = std::move(*cluster)});
}

Task<Result<std::shared_ptr<Definition>>> Definition::parse_aside(ClusterSource source, bool is_new) {
  co_return co_await offload([&] { return parse(std::move(source), is_new); });
}

Task<> Definition::look_up(std::string architecture) {
  auto files = co_await look_up_release(cluster, source.path.parent_path(), architecture);
  releases[architecture] = std::move(files);
}

plans::RunningNode as_found(const Node& node) {
  return {node.stored.spec, node.address(), node.stored.imported->version, node.stored.imported->config};
}

Result<plans::Cluster> cluster_as_found(const Node& node) {
  return plans::reopen_cluster(plans::cluster_yaml_for({as_found(node)}), "its config");
}

Status Planner::load() {
  for (const char* name : {"server-token", "agent-token"}) {
    if (store_.setting(name).empty()) store_.set(name, random_hex(64));
  }
  const auto rows = store_.read_now({"SELECT revision, record FROM clusters ORDER BY revision"});
  if (!rows) return fail(rows);
  Result<ClusterRecord> record;
  for (const auto& row : *rows) {
    record = record_in<ClusterRecord>(row, 1);
    if (!record) return fail(record, "loading the cluster");
    sources_[row.integer(0)] = {record->text, record->path, record->applied, record->applied_by};
  }
  if (sources_.empty()) return {};
  const auto latest = revision(sources_.rbegin()->first);
  if (!latest) {
    // Refusing to start would leave no way to apply a corrected file.
    log_error(latest.error(), "The stored cluster is not valid in this release, so every node keeps its plan");
    return {};
  }
  in_force_ = *latest;
  in_force_->releases.insert(record->releases.begin(), record->releases.end());
  return {};
}

Result<std::shared_ptr<Definition>> Planner::revision(std::int64_t number) const {
  if (in_force_ && in_force_->revision == number) return in_force_;
  const auto source = sources_.find(number);
  if (source == sources_.end()) return fail(fmt::format("revision {} of the cluster is not kept", number));
  auto definition = Definition::parse(source->second, false);
  if (definition) (*definition)->revision = number;
  return definition;
}

Task<Result<std::shared_ptr<Definition>>> Planner::reopen(std::int64_t number) const {
  const auto source = sources_.find(number);
  if (source == sources_.end() || (in_force_ && in_force_->revision == number)) co_return revision(number);
  auto definition = co_await Definition::parse_aside(source->second, false);
  if (definition) (*definition)->revision = number;
  co_return definition;
}

bool Planner::has_older_version(std::int64_t number) {
  const auto [known, is_new] = versions_.try_emplace(number);
  if (is_new) {
    if (const auto earlier = revision(number)) known->second = (*earlier)->cluster.version;
  }
  return in_force_ && known->second && *known->second < in_force_->cluster.version;
}

void Planner::put_in_force(std::shared_ptr<Definition> definition, std::uint64_t ticket) {
  ticket_in_force_ = ticket;
  const bool same = in_force_ && in_force_->source.text == definition->source.text;
  definition->revision = sources_.empty() ? 1 : sources_.rbegin()->first + (same ? 0 : 1);
  definition->source.applied = same ? in_force_->source.applied : wall_time();
  if (same) definition->source.applied_by = in_force_->source.applied_by;
  in_force_ = std::move(definition);
  sources_[in_force_->revision] = in_force_->source;
  versions_[in_force_->revision] = in_force_->cluster.version;
  save();

  std::set<std::int64_t> in_use{in_force_->revision};
  for (const auto& node : fleet_.nodes()) in_use.insert({node->stored.given_revision, node->stored.running_revision});
  std::erase_if(sources_, [&](const auto& entry) {
    if (in_use.contains(entry.first) || entry.first > in_force_->revision - revisions_kept) return false;
    store_.write({"DELETE FROM clusters WHERE revision = ?", {entry.first}});
    versions_.erase(entry.first);
    return true;
  });
  needs_more_.notify();
}

void Planner::save() {
  const auto& source = in_force_->source;
  ClusterRecord record{source.text, source.path, {}, source.applied, source.applied_by};
  for (const auto& [architecture, files] : in_force_->releases) {
    if (files) record.releases[architecture] = *files;
  }
  store_.write({"REPLACE INTO clusters VALUES (?, ?)", {in_force_->revision, sealed(json::encode(record))}});
  render_anew();
}

void Planner::render_anew() {
  ++generation_;
  fleet_.reconsider();
}

Result<plans::Plan> Planner::render(const Definition& definition, const ReleaseFiles& files, const Node& node,
                                    const std::string& join_url, int rejoins) const {
  auto plan =
      plans::render_plan(definition.cluster, node.stored.spec,
                         {.join_url = join_url,
                          .server_token = Secret(store_.setting("server-token")),
                          .agent_token = Secret(store_.setting("agent-token")),
                          .release_files = files,
                          .earlier_files = node.stored.given ? node.stored.given->paths() : std::vector<std::string>(),
                          .first_server_token = Secret(store_.setting("first-server-token"))});
  // The stamp leaves out `server`, but a runtime that still dials a lost server reads the new one only at its start.
  if (plan && plan->runtime && rejoins > 0) plan->runtime->restart_stamp += fmt::format("-{}", rejoins);
  return plan;
}

Result<plans::Plan> Planner::preview(const Definition& definition, const Node& node) const {
  const auto release = definition.releases.find(node.stored.spec.architecture);
  const auto name = plans::runtime_file_name(definition.cluster.version, node.stored.spec.architecture);
  const ReleaseFiles unknown{{name, std::string(artifacts_route) + name, std::string(64, '0')}};
  return render(definition, release == definition.releases.end() ? unknown : release->second.value_or(unknown), node,
                node.stored.given ? node.stored.join_url : server_to_come, node.stored.rejoins);
}

Result<plans::Plan> Planner::plan_in_effect(const Node& node) const {
  if (!node.stored.imported) return node.stored.given->whole();
  return cluster_as_found(node).and_then(
      [&](plans::Cluster cluster) { return preview({.cluster = std::move(cluster)}, node); });
}

bool Planner::is_fresh(const Node& node, const std::string& join_url, int rejoins) const {
  const auto& desired = node.desired;
  return desired.generation == generation_ && desired.join_url == join_url && desired.rejoins == rejoins;
}

void Planner::refresh(const Node& node, const std::string& join_url, int rejoins) {
  if (is_fresh(node, join_url, rejoins)) return;
  fleet_.update(node, [&](Node& changed) {
    auto& desired = changed.desired;
    desired.generation = generation_;
    desired.join_url = join_url;
    desired.rejoins = rejoins;
    desired.plan = nullptr;
    if (!in_force_ || node.awaits_import()) return;
    const auto& [cluster, spec, given] = std::tie(in_force_->cluster, node.stored.spec, node.stored.given);
    if (const auto& imported = node.stored.imported) {
      // One that cannot be compared is left as it is.
      const auto found = cluster_as_found(node);
      if (!found || !imported->follows_file || plans::give_the_same(*found, cluster, spec)) {
        desired.labelling = found ? LabelsAndTaints{plans::node_labels(*found, spec), plans::node_taints(*found, spec)}
                                  : node.stored.labelling;
        desired.plan = given;
        return;
      }
    }
    desired.labelling = {plans::node_labels(cluster, spec), plans::node_taints(cluster, spec)};
    if (needed_.insert(spec.architecture).second) needs_more_.notify();
    const auto release = in_force_->releases.find(spec.architecture);
    if (release == in_force_->releases.end()) return;
    desired.plan =
        release->second
            .and_then([&](const ReleaseFiles& files) { return render(*in_force_, files, node, join_url, rejoins); })
            .map([&](plans::Plan plan) {
              auto made = fleet_.ready_to_send(std::move(plan));
              return given && given->checksum == made->checksum ? given : made;
            });
  });
}

Task<> Planner::run() {
  net::Backoff backoff(1s, 30s);
  while (true) {
    const auto definition = in_force_;
    const auto architectures = needed_;
    bool complete = true;
    for (const auto& architecture : architectures) {
      const auto known = definition->releases.find(architecture);
      const bool tried = known != definition->releases.end();
      if (tried && known->second) continue;
      const auto before = tried ? known->second.error().message : "";
      co_await definition->look_up(architecture);
      const auto& files = definition->releases[architecture];
      complete = complete && files;
      if (definition != in_force_ || (!files && files.error().message == before)) continue;
      if (!files) log_warning(files.error().message);
      save();
    }
    if (definition != in_force_ || architectures != needed_) continue;
    if (complete) backoff.reset();
    co_await needs_more_.wait_for(complete ? Duration(24h) : backoff.next());
  }
}

}  // namespace drover::hub
