#include "image/manifest.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "image/errors.hpp"
#include "image/reference.hpp"
#include "image/tar_reader.hpp"

namespace drover::image {
namespace {

Descriptor descriptor_of(const json::Object& object) {
  const auto& platform = json::object_at(object, "platform");
  return {.digest = json::string_at(object, "digest"),
          .size = json::count_at(object, "size"),
          .platform =
              platform.empty() ? "" : json::string_at(platform, "os") + "/" + json::string_at(platform, "architecture"),
          .annotations = json::string_map_at(object, "annotations")};
}

}  // namespace

Failure indexes_too_deep() {
  return failure(code::archive_invalid,
                 fmt::format("its indexes are nested too deeply: the limit is {}", deepest_index));
}

// Each may be a request, or a pass over a whole tarball. Docker itself stops at about 125.
Status check_layer_count(std::size_t layers) {
  constexpr std::size_t most_layers = 1000;
  if (layers <= most_layers) return {};
  return failure(code::archive_invalid,
                 fmt::format("it has {} layers, more than the limit of {}", layers, most_layers));
}

Result<Manifest> parse_manifest(std::string_view content) {
  const auto object = json::parse_object(content);
  if (!object) return failure(code::archive_invalid, "not a manifest: " + object.error().message);
  if (json::integer_at(*object, "schemaVersion") == 1) {
    return failure(code::archive_invalid, "the manifest has Docker's retired schema 1; push the image again");
  }
  Manifest manifest{.is_index = object->contains("manifests")};
  const std::string_view key = manifest.is_index ? "manifests" : "layers";
  if (!object->contains(key)) return failure(code::archive_invalid, "not a manifest: it lists no layers");
  for (const auto& item : json::array_at(*object, key)) {
    const auto place = fmt::format("the manifest's {}[{}]", key, manifest.parts.size());
    const auto& part = manifest.parts.emplace_back(item.is_object() ? descriptor_of(item.get_object()) : Descriptor());
    if (!is_digest(part.digest)) return failure(code::archive_invalid, place + " has no sha256 digest");
    if (!manifest.is_index && (part.size == 0 || part.size > TarLimits().bytes)) {
      return failure(code::archive_invalid,
                     place + " has no size, or one over the limit of " + text::format_bytes(TarLimits().bytes));
    }
  }
  if (auto few = check_layer_count(manifest.parts.size()); !few && !manifest.is_index) return fail(few);
  return manifest;
}

Result<Descriptor> choose_platform(const std::vector<Descriptor>& manifests) {
  const auto ours = fmt::format("linux/{}", architecture());
  for (const auto& platform : {ours, std::string()}) {
    const auto found = std::ranges::find(manifests, platform, &Descriptor::platform);
    if (found != manifests.end()) return *found;
  }
  std::vector<std::string> offered;
  offered.reserve(manifests.size());
  for (const auto& manifest : manifests) offered.push_back(manifest.platform);
  return failure(code::wrong_platform, fmt::format("the index has no image for {}, only for [{}]", ours,
                                                   text::shorten(text::one_line(text::join(offered, ", ")), 300)));
}

Status check_digest(std::string_view digest, std::string_view found_hex) {
  if (digest == fmt::format("sha256:{}", found_hex)) return {};
  return failure(code::digest_mismatch, fmt::format("its content has the digest sha256:{}, not {}", found_hex, digest));
}

}  // namespace drover::image
