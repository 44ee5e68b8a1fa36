// An image's layers on their way into the destination, as seen by the thread that unpacks and the loop that watches.
#pragma once

#include <atomic>
#include <cstdint>

#include "image/extractor.hpp"

namespace drover::image {

// All that the event loop and the unpacking thread share. Asio cannot cancel blocking work, hence the flag.
struct Meter {
  std::atomic<std::uint64_t> done = 0;
  std::atomic<std::uint64_t> total = 0;
  std::atomic<bool> stopped = false;
};

// Fails once the meter is stopped.
ByteSource stoppable(ByteSource source, const Meter& meter);

class LayerStack {
 public:
  LayerStack(Extractor extractor, Meter& meter) : extractor_(std::move(extractor)), meter_(meter) {}

  Meter& meter() { return meter_; }

  // Blocks. Unpacks one layer over the others, and reads its source to the end. Gives whether it was compressed.
  Result<bool> add(const ByteSource& layer);
  // Blocks. Back to an empty destination.
  Status clear();

 private:
  Extractor extractor_;
  Meter& meter_;
  TarLimits remaining_;  // the bounds hold for all layers together
};

}  // namespace drover::image
