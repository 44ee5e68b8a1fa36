// The catalogue's files of data, in the order in which a node meets them.
//
// A remedy must be safe to follow even where the finding is wrong: a step that loses data comes after the check that
// justifies it. After changing an entry, write docs/findings.md and systemd/drover.catalog anew with `drover explain`.
#pragma once

#include <span>

#include "model/catalogue.hpp"

namespace drover::model {

std::span<const CatalogueEntry> joining_codes();  // enroll, tls, net, cluster
std::span<const CatalogueEntry> plan_codes();     // plan, image
std::span<const CatalogueEntry> host_codes();     // host
std::span<const CatalogueEntry> runtime_codes();  // kubelet, runtime, etcd
std::span<const CatalogueEntry> node_codes();     // node, probe

}  // namespace drover::model
