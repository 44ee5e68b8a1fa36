// What an image tarball holds, in the layout of `docker save` or of OCI, learnt in one pass. It blocks.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "image/manifest.hpp"
#include "image/reference.hpp"
#include "image/tar_reader.hpp"

namespace drover::image {

inline constexpr TarLimits tarball_limits{.members = 20'000, .bytes = std::uint64_t{64} * 1024 * limits::mib};

struct TarballLayer {
  std::string member;
  std::size_t position = 0;  // among the tarball's members, from 0
  std::uint64_t size = 0;
  std::string digest;   // of the member as it is, where the tarball tells it
  std::string diff_id;  // of the member once it is uncompressed, likewise
};

class TarballIndex {
 public:
  static Result<TarballIndex> read(const ByteSource& tarball);

  // Every name that an image has here, as written.
  std::vector<std::string> names() const;
  // From the bottom up. Nothing where the image is not here.
  Result<std::optional<std::vector<TarballLayer>>> layers_of(const Reference& image) const;

 private:
  struct Entry {
    std::size_t position = 0;
    std::uint64_t size = 0;
    std::string link;      // from the top of the tarball
    std::string document;  // the content, where it may be JSON
  };
  struct SavedImage {
    std::vector<std::string> tags;
    std::string config;
    std::vector<std::string> layers;
  };

  Status read_members(const ByteSource& tarball);
  Status read_lists();
  Result<const Entry*> find(const std::string& name) const;
  Result<std::string> document(const std::string& name) const;
  Result<TarballLayer> layer_at(const std::string& name) const;
  Result<std::vector<TarballLayer>> saved_layers(const SavedImage& image) const;
  Result<std::vector<TarballLayer>> oci_layers(std::vector<Descriptor> candidates) const;

  std::map<std::string, Entry> entries_;
  std::vector<SavedImage> saved_;  // from manifest.json
  std::vector<Descriptor> oci_;    // from index.json
};

}  // namespace drover::image
