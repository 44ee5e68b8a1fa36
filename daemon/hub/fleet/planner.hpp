// The cluster.yaml in force, the cluster's own tokens, and each node's plan from them.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "hub/fleet/artifacts.hpp"
#include "hub/fleet/fleet.hpp"
#include "plans/format/plan.hpp"
#include "plans/rke2/import.hpp"

namespace drover::hub {

// In the plan of a node that has no server to join yet. Such a plan is made for its checks, and never sent.
inline constexpr const char* server_to_come = "https://server.invalid";

struct ClusterSource {
  std::string text;
  Path path;          // absolute: where it was read from
  TimePoint applied;  // these two are unset in what an earlier release has stored
  std::string applied_by;
};

struct Definition {
  std::int64_t revision = 0;
  ClusterSource source;
  plans::Cluster cluster;
  // By architecture. Those that were found are stored, so that a restart makes the same plans.
  std::map<std::string, Result<ReleaseFiles>> releases;

  // A file that was stored is not new: it is spared the checks that later releases have added.
  static Result<std::shared_ptr<Definition>> parse(ClusterSource source, bool is_new = true);
  // The same off the event loop, which a large file would hold up.
  static Task<Result<std::shared_ptr<Definition>>> parse_aside(ClusterSource source, bool is_new = true);
  Task<> look_up(std::string architecture);
};

// An imported node as it was found, and the cluster that gives it just that.
plans::RunningNode as_found(const Node& node);
Result<plans::Cluster> cluster_as_found(const Node& node);

class Planner {
 public:
  Planner(Store& store, Fleet& fleet) : store_(store), fleet_(fleet) {}
  Status load();

  // Null where the hub has no cluster.
  const std::shared_ptr<Definition>& in_force() const { return in_force_; }
  // By revision: the last fifty, and any earlier one that a node still runs with.
  const std::map<std::int64_t, ClusterSource>& history() const { return sources_; }
  Result<std::shared_ptr<Definition>> revision(std::int64_t number) const;
  // The same, parsed off the event loop.
  Task<Result<std::shared_ptr<Definition>>> reopen(std::int64_t number) const;
  // Whether that revision has an older Kubernetes than the one in force.
  bool has_older_version(std::int64_t number);

  // An apply takes a ticket when it arrives. Its look-ups may be slow, and a later one must not be overridden.
  std::uint64_t take_ticket() { return ++tickets_; }
  bool is_overtaken(std::uint64_t ticket) const { return ticket < ticket_in_force_; }
  void put_in_force(std::shared_ptr<Definition> definition, std::uint64_t ticket = 0);

  // After a change of the cluster's tokens.
  void render_anew();
  // It changes with whatever all plans are made from.
  std::uint64_t generation() const { return generation_; }

  // For checks and diffs only: a sum or a server that is not known yet gets a placeholder.
  Result<plans::Plan> preview(const Definition& definition, const Node& node) const;
  // What the node runs with, as a plan. An imported node's own plan does not tell.
  Result<plans::Plan> plan_in_effect(const Node& node) const;
  bool is_fresh(const Node& node, const std::string& join_url, int rejoins) const;
  // Brings the desired plan up to date. It renders only where something that the plan is made from has changed.
  void refresh(const Node& node, const std::string& join_url, int rejoins);

  // Looks up the release for each architecture that a node needs, until it is cancelled.
  Task<> run();

 private:
  Result<plans::Plan> render(const Definition& definition, const ReleaseFiles& files, const Node& node,
                             const std::string& join_url, int rejoins) const;
  void save();

  Store& store_;
  Fleet& fleet_;
  std::shared_ptr<Definition> in_force_;
  std::map<std::int64_t, ClusterSource> sources_;
  std::map<std::int64_t, std::optional<plans::KubernetesVersion>> versions_;  // by revision
  std::uint64_t tickets_ = 0;
  std::uint64_t ticket_in_force_ = 0;
  std::uint64_t generation_ = 1;
  std::set<std::string> needed_;
  Signal needs_more_;
};

}  // namespace drover::hub
