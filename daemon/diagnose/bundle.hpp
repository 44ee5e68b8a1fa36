// The support archive: a tar.gz of facts, findings, events, config and the ends of logs, with no secret in it.
#pragma once

#include <map>
#include <string>

#include "diagnose/collect/collectors.hpp"

namespace drover::diagnose {

// By their names in the archive.
using BundleFiles = std::map<std::string, std::string>;

// `look` is one that has been surveyed.
BundleFiles gather_bundle(Look& look);
Result<std::string> pack_bundle(const BundleFiles& files);
// Unpacks nothing to disk.
Result<Facts> read_bundle(const Path& path);

}  // namespace drover::diagnose
