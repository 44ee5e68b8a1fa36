// Downloaded layers, kept so that a retry fetches only what is missing. A layer is unpacked from its file while that
// still grows, so memory does not depend on its size or on which side is faster.
//
// Nothing in the cache is trusted: a file is hashed whenever it is used. That is why none is synced, and why a partial
// one needs no other name.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "base/crypto.hpp"
#include "base/task.hpp"
#include "image/layer_stack.hpp"
#include "image/manifest.hpp"

namespace drover::image {

inline constexpr std::uint64_t cache_bytes = 512 * limits::mib;

// One side appends while another thread reads. The calls that touch the file block.
class Blob {
 public:
  Blob(Path path, Fd file, Descriptor layer);

  const Descriptor& layer() const { return layer_; }
  std::uint64_t size() const;

  // Hashes what the file holds already.
  Status load(const Meter& meter);
  Status append(std::string_view bytes);
  // Once no more is to come. A blob that fails is emptied.
  Status verify();

  // From the start, waiting for more until close() or until the meter is stopped.
  ByteSource follow(const Meter& meter);
  void close();

 private:
  Path path_;
  Fd file_;
  Descriptor layer_;
  Sha256 hash_;
  mutable std::mutex mutex_;  // for the two below
  std::condition_variable changed_;
  std::uint64_t size_ = 0;
  bool closed_ = false;
};

class BlobCache {
 public:
  // Waits for any other pull that uses the folder, in this process or another.
  static Task<Result<BlobCache>> lock(const Path& directory);

  // These block.
  Result<std::unique_ptr<Blob>> open(const Descriptor& layer, const Meter& meter) const;
  // Removes the least recently used files until `needed` fits beside the rest.
  Status trim(const std::vector<Descriptor>& needed, std::uint64_t bound = cache_bytes) const;

 private:
  BlobCache(Path folder, Fd lock) : folder_(std::move(folder)), lock_(std::move(lock)) {}
  Path path_of(const Descriptor& layer) const;

  Path folder_;
  Fd lock_;
};

}  // namespace drover::image
