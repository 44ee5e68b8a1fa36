// How a command reaches the running hub, and the options that every such command has.
#pragma once

#include <functional>
#include <string>

#include "base/json.hpp"
#include "base/task.hpp"
#include "cli/common/command.hpp"

namespace drover::cli {

// $DROVER_HUB_DATA_DIR, or /var/lib/drover-hub.
std::string default_hub_data_dir();

struct HubClient {
  using Show = std::function<void(const json::Object&)>;

  std::string data_dir = default_hub_data_dir();
  bool json = false;

  void declare(Command& command);

  Result<json::Object> call(const std::string& method, const json::Object& params = {}) const;
  // For a method that sends many results.
  Status follow(const std::string& method, const json::Object& params, const Show& each) const;
  // For one that sends them without end. A hub that goes away is waited for, and `away` is told of it. `params` are
  // read anew for each connection.
  Task<Status> keep_following(std::string method, const json::Object& params, Show each,
                              std::function<void(const Error&)> away) const;
  // Prints the answer as JSON, or through `in_words`.
  Result<Exit> show(const Result<json::Object>& answer, const Show& in_words) const;
};

// That a command waits for this to pass, on stderr.
void note_waiting(const Error& reason);

// Each warning of an answer, on stderr.
void note_warnings(const json::Object& answer);

}  // namespace drover::cli
