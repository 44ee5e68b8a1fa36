// What is shown of nodes, as JSON: the same objects for every command and viewer. docs/hub.md lists the keys.
#pragma once

#include <deque>
#include <list>
#include <set>

#include "hub/fleet.hpp"

namespace drover::hub {

json::Object summary_of(const Node& node);
// The summary, with the node's labels, steps, probes and the result of its plan.
json::Object details_of(const Node& node);
json::Array summaries_of(const Fleet& fleet);

// Hands each change of a node to all who watch.
class NodeFeed {
 public:
  // One who keeps up sees every change. One who lags gets only each node's latest state, and holds up nobody.
  class Watcher {
   public:
    explicit Watcher(NodeFeed& feed);
    Watcher(const Watcher&) = delete;
    Watcher& operator=(const Watcher&) = delete;
    ~Watcher();

    // Summaries, oldest first; at least one.
    Task<json::Array> next();

   private:
    friend class NodeFeed;
    NodeFeed& feed_;
    json::Array changes_;
    std::set<std::string> behind_;  // ids
    Signal changed_;
  };

  explicit NodeFeed(Fleet& fleet);

 private:
  void publish(const Node& node);

  Fleet& fleet_;
  std::list<Watcher*> watchers_;
};

}  // namespace drover::hub
