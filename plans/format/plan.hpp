// A plan: Rancher's format, and the two keys that the hub adds (downloads, runtime).
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace drover::plans {

struct Download {
  std::string url;  // one that starts with "/" is on the hub that sent the plan
  std::string sha256;
  std::string path;
  bool operator==(const Download&) const = default;
};

struct File {
  std::string path;
  std::string content;           // decoded
  std::optional<unsigned> mode;  // by default 0600, or 0755 for a directory
  int uid = 0;                   // -1 leaves it as it is
  int gid = 0;
  bool directory = false;
  bool remove = false;  // action: delete
  bool dynamic = false;
  bool minor = false;
  bool operator==(const File&) const = default;
};

struct Instruction {
  std::string name;
  std::string image;
  std::string command;
  std::vector<std::string> args;
  std::vector<std::string> env;  // NAME=value
  std::string script;
  bool save_output = false;
  bool operator==(const Instruction&) const = default;
};

struct PeriodicInstruction {
  Instruction instruction;
  std::chrono::seconds period{600};
  bool save_stderr = false;
  bool operator==(const PeriodicInstruction&) const = default;
};

struct Probe {
  std::string name;
  std::string url;
  bool insecure = false;
  std::string ca_cert;  // these three are paths
  std::string client_cert;
  std::string client_key;
  std::chrono::seconds initial_delay{0};
  std::chrono::seconds timeout{1};
  int success_threshold = 1;
  int failure_threshold = 3;
  bool operator==(const Probe&) const = default;
};

struct Runtime {
  std::string name;  // rke2 or k3s
  std::string type;  // server or agent
  std::string version;
  std::string archive;  // the path of RKE2's tarball, or of K3s's binary
  std::string restart_stamp;

  // rke2-server.service, rke2-agent.service, k3s.service or k3s-agent.service
  std::string unit() const;
  bool operator==(const Runtime&) const = default;
};

struct Plan {
  std::vector<Download> downloads;
  std::vector<File> files;
  std::optional<Runtime> runtime;
  std::vector<Instruction> instructions;
  std::vector<PeriodicInstruction> periodic_instructions;
  std::vector<Probe> probes;  // in name order
  bool operator==(const Plan&) const = default;
};

// As Go's decoder reads it: keys in any letter case, unknown ones ignored, null as absent. An error has the code
// plan.invalid and names the place, such as files[2].content.
Result<Plan> parse_plan(std::string_view bytes);

// Equal plans give equal bytes, and so equal checksums.
std::string serialize(const Plan& plan);

std::string checksum_of(std::string_view bytes);

// The capabilities (model/messages.hpp) that an agent needs for this plan.
std::vector<std::string> capabilities_for(const Plan& plan);

}  // namespace drover::plans
