// The nodes' plans in memory and in the database, with the files that they share held once in each.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "hub/fleet/node.hpp"
#include "hub/store/store.hpp"

namespace drover::hub {

class PlanStore {
 public:
  explicit PlanStore(Store& store) : store_(store) {}

  std::shared_ptr<const Rendered> ready_to_send(plans::Plan plan);

  // Gives the node its stored plan, if it has one. It refuses a plan that does not match its sum.
  Status load(Stored& node);
  // Stores the node's plan in place of `before`, which may be null.
  void save(const Stored& node, const Rendered* before);
  void forget(const Stored& node);

 private:
  struct InDatabase {
    std::shared_ptr<const SharedFiles> files;
    std::size_t plans = 0;  // that refer to them
  };

  std::shared_ptr<const SharedFiles> share(std::vector<plans::File> files);
  Result<std::shared_ptr<const SharedFiles>> load_shared(const std::string& digest);
  void release(const Rendered* plan);

  Store& store_;
  std::vector<std::weak_ptr<const SharedFiles>> in_memory_;
  std::map<std::string, InDatabase> in_database_;  // by digest
};

}  // namespace drover::hub
