// Keeps a round short where the scheduler lets very many nodes have a plan at once.
#pragma once

#include <cstddef>
#include <set>
#include <vector>

#include "plans/ops/advance.hpp"

namespace drover::hub {

// Once `most` plans are given, it takes out each further worker's plan together with the changes to its jobs, and
// gives those workers. The scheduler keeps no state, so the next round decides on them anew; this one has counted them
// as down, which errs on the safe side. A server, a node in a restore and one with any other effect are never put off.
std::set<plans::ops::NodeIndex> put_off_plans(std::vector<plans::ops::Effect>& effects,
                                              const plans::ops::ClusterView& view, std::size_t most);

}  // namespace drover::hub
