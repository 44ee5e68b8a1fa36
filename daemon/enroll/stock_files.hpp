// The stock agent's files, in their stock places and formats: Rancher's upgrader reads and rewrites them.
#pragma once

#include <string>

#include "enroll/changes.hpp"
#include "enroll/request.hpp"
#include "net/kube.hpp"

namespace drover::enroll {

// Which Secret holds this machine's plan, and how to reach it.
struct Connection {
  net::KubeConfig kube;
  std::string secret_namespace;
  std::string secret_name;
  Secret text;  // of the file
};

// JSON or YAML. An error never quotes a credential. Relative file names in it are taken from `directory`.
Result<Connection> parse_connection(const std::string& content, const Path& directory = {});

Path stock_config_file(const StockChoices& stock);
Path connection_file(const StockChoices& stock);
Path cattle_id_file(const Path& config_dir);

// The empty string where there is none.
Result<std::string> read_cattle_id(const Path& config_dir);

// The config and, unless it is empty, the connection file. A config that says the same already keeps its other keys.
Status write_stock_files(Changes& changes, const StockChoices& stock, const Secret& connection);

// What the plan Secret's labels say of this machine.
struct MachineLabels {
  std::string cluster;
  model::Roles roles;
};

// Empty where Rancher does not answer at once.
Task<MachineLabels> ask_machine_labels(Connection connection, const net::ProxySettings& proxy);

}  // namespace drover::enroll
