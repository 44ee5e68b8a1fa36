// The one folder that is carried into a network with no internet. See docs/air-gap.md.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/codec.hpp"
#include "base/files.hpp"
#include "base/task.hpp"
#include "plans/rke2/cluster.hpp"

namespace drover::airgap {

// airgap.json: what was packed. It is written last, so a folder that has it was whole once.
struct AirgapManifest {
  std::string kubernetes_version;
  std::vector<std::string> architectures;
  std::map<std::string, std::string> files;  // name -> SHA-256
};
DROVER_JSON(AirgapManifest, (kubernetes_version, architectures, files), .version = 1)

inline constexpr const char* airgap_manifest_name = "airgap.json";

Result<AirgapManifest> read_airgap_manifest(const Path& folder);

struct AirgapOrder {
  Path cluster_file;
  Path output;
  std::string release;  // a folder or a URL; empty: the cluster's `artifacts`, or else the release page
  Path dist;            // what scripts/package wrote
  std::vector<std::string> architectures;
};

// Keeps what an earlier run has fetched. `say` gets a line for each file, and now and then for a long download.
Task<Result<AirgapManifest>> pack_airgap(const AirgapOrder& order, const std::function<void(std::string_view)>& say);

struct AirgapProblem {
  std::string file;
  std::string kind;  // missing or damaged
  std::string detail;
};
DROVER_JSON(AirgapProblem, (file, kind, detail))

// Every file that differs from the manifest, and every file that `cluster` needs and the folder never had.
std::vector<AirgapProblem> verify_airgap(const Path& folder, const AirgapManifest& manifest,
                                         const plans::Cluster& cluster);

}  // namespace drover::airgap
