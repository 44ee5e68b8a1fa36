// Words for the hub's JSON of one node. All of them are safe for a terminal, whatever the node has sent.
#pragma once

#include <string>
#include <vector>

#include "base/json.hpp"
#include "model/finding.hpp"

namespace drover::cli {

// "name", or "cluster/name".
std::string full_name_of(const json::Object& node);
std::string roles_of(const json::Object& node);
// What it does or waits for, in one line.
std::string status_of(const json::Object& node);
// Filled between two shares of its length.
std::string bar(double from, double to, std::size_t cells);
std::vector<model::Finding> findings_of(const json::Object& node);

}  // namespace drover::cli
