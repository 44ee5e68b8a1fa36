// One layer from a registry into the destination: downloaded, hashed and unpacked at the same time.
#pragma once

#include "image/blob_cache.hpp"
#include "image/registry_client.hpp"

namespace drover::image {

// Fetches only what the cache lacks. The digest is known only at the end, so after an error the stack may hold
// unverified files, and must be cleared.
Task<Status> download_layer(RegistryClient& client, const Descriptor& layer, const BlobCache& cache, LayerStack& stack);

}  // namespace drover::image
