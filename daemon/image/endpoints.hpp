// Where an image is asked for, in which order, and with which settings. The order is the stock agent's.
#pragma once

#include <string>
#include <vector>

#include "image/registries.hpp"
#include "net/dial.hpp"

namespace drover::image {

struct Endpoint {
  net::Url api;            // its path stands where "/v2" would
  std::string host;        // host[:port] as written, which is the key into `configs`
  std::string repository;  // after rewrites
  std::string query;       // tells a mirror which registry it stands in for

  // `kind` is "manifests" or "blobs".
  net::Url url_of(std::string_view kind, std::string_view name) const;
};

// The mirrors' endpoints, and always the image's own registry. What cannot be used is passed over with a note.
std::vector<Endpoint> endpoints_for(const Reference& image, const Registries& registries, Notes& notes);

// The entry of that host, or else of "*". An empty one where there is neither.
HostConfig config_for(const std::string& host, const Registries& registries);

// Reads the files that `config` names. Those that cannot be used are passed over with a note.
net::TlsOptions tls_options(const HostConfig& config, const Registries& registries, Notes& notes);

}  // namespace drover::image
