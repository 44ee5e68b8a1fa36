#include "image/blob_cache.hpp"

#include <algorithm>
#include <cerrno>
#include <fcntl.h>
#include <map>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.hpp"

namespace drover::image {

Blob::Blob(Path path, Fd file, Descriptor layer)
    : path_(std::move(path)), file_(std::move(file)), layer_(std::move(layer)) {}

std::uint64_t Blob::size() const {
  const std::lock_guard held(mutex_);
  return size_;
}

Status Blob::load(const Meter& meter) {
  const auto hashed = [&](std::span<char> buffer) {
    auto count = read_some(file_.get(), buffer.data(), buffer.size(), path_);
    hash_.update({buffer.data(), count.value_or(0)});
    size_ += count.value_or(0);
    return count;
  };
  return drain(stoppable(hashed, meter));
}

Status Blob::append(std::string_view bytes) {
  if (auto written = write_all(file_.get(), bytes, path_); !written) return written;
  hash_.update(bytes);
  const std::lock_guard held(mutex_);
  size_ += bytes.size();
  changed_.notify_all();
  return {};
}

Status Blob::verify() {
  auto verified = check_digest(layer_.digest, hash_.finish());
  if (verified) return {};
  hash_ = Sha256();
  const std::lock_guard held(mutex_);
  size_ = 0;
  if (::ftruncate(file_.get(), 0) != 0) return os_failure(errno, "emptying a damaged layer in the cache");
  return verified;
}

ByteSource Blob::follow(const Meter& meter) {
  return [this, &meter, offset = std::uint64_t{0}](std::span<char> buffer) mutable -> Result<std::size_t> {
    std::unique_lock held(mutex_);
    while (offset >= size_ && !closed_ && !meter.stopped) changed_.wait_for(held, 50ms);
    if (offset >= size_) return 0;
    const auto wanted = std::min<std::uint64_t>(buffer.size(), size_ - offset);
    held.unlock();
    const auto count = ::pread(file_.get(), buffer.data(), wanted, static_cast<off_t>(offset));
    if (count < 0) return os_failure(errno, "reading a layer from the cache");
    offset += static_cast<std::uint64_t>(count);
    return static_cast<std::size_t>(count);
  };
}

void Blob::close() {
  const std::lock_guard held(mutex_);
  closed_ = true;
  changed_.notify_all();
}

Task<Result<BlobCache>> BlobCache::lock(const Path& directory) {
  const auto folder = directory / "blobs-v1";
  const auto made = co_await offload(
      [&] { return make_directories(directory, 0700).and_then([&] { return make_directories(folder, 0700); }); });
  if (!made) co_return fail(made);
  for (;;) {
    auto held = lock_file(directory / "blobs.lock");
    if (held) co_return BlobCache(folder, std::move(*held));
    if (held.error().os_error != EWOULDBLOCK) co_return fail(held);
    co_await sleep_for(100ms);
  }
}

Path BlobCache::path_of(const Descriptor& layer) const {
  return folder_ / text::replace_all(layer.digest, ":", "-");
}

Result<std::unique_ptr<Blob>> BlobCache::open(const Descriptor& layer, const Meter& meter) const {
  auto file = open_file(path_of(layer), O_RDWR | O_CREAT | O_APPEND);
  if (!file) return fail(file);
  // The time of modification stands for the last use.
  ::futimens(file->get(), nullptr);
  auto blob = std::make_unique<Blob>(path_of(layer), std::move(*file), layer);
  if (auto loaded = blob->load(meter); !loaded) return fail(loaded);
  return blob;
}

Status BlobCache::trim(const std::vector<Descriptor>& needed, std::uint64_t bound) const {
  auto files = list_directory(folder_);
  if (!files) return fail(files);
  std::uint64_t used = 0;
  for (const auto& layer : needed) {
    used += layer.size;
    std::erase(*files, path_of(layer));
  }
  std::error_code gone;
  std::multimap<std::filesystem::file_time_type, Path, std::greater<>> newest_first;
  for (const auto& file : *files) newest_first.emplace(std::filesystem::last_write_time(file, gone), file);
  for (const auto& [time, file] : newest_first) {
    const auto size = std::filesystem::file_size(file, gone);
    if (!gone && size > 0 && used + size <= bound) {
      used += size;
    } else if (auto removed = remove_path(file); !removed) {
      return removed;
    }
  }
  return {};
}

}  // namespace drover::image
