#include "hub/ops/batching.hpp"

#include <string_view>

namespace drover::hub {

std::set<plans::ops::NodeIndex> put_off_plans(std::vector<plans::ops::Effect>& effects,
                                              const plans::ops::ClusterView& view, std::size_t most) {
  namespace effect = plans::ops::effect;
  std::set<plans::ops::NodeIndex> later;
  std::size_t given = 0;
  for (const auto& each : effects) {
    const auto* give = std::get_if<effect::GivePlan>(&each);
    if (give != nullptr && ++given > most && !give->restores && !view.members[give->node].roles.server()) {
      later.insert(give->node);
    }
  }
  const auto keep_its_node = [&]<typename Each>(const Each& other) {
    if constexpr (!std::is_same_v<Each, effect::GivePlan> && requires { other.node; }) later.erase(other.node);
  };
  for (const auto& each : effects) std::visit(keep_its_node, each);

  std::set<std::string_view> ids;
  for (const auto node : later) ids.insert(view.members[node].id);
  std::erase_if(effects, [&](const plans::ops::Effect& each) {
    if (const auto* give = std::get_if<effect::GivePlan>(&each)) return later.contains(give->node);
    const auto* save = std::get_if<effect::SaveJob>(&each);
    return save != nullptr && ids.contains(save->job.node);
  });
  return later;
}

}  // namespace drover::hub
