#include "image/layer_stack.hpp"

namespace drover::image {

ByteSource stoppable(ByteSource source, const Meter& meter) {
  return [source = std::move(source), &meter](std::span<char> buffer) -> Result<std::size_t> {
    if (meter.stopped) return fail("stopped");
    return source(buffer);
  };
}

Result<bool> LayerStack::add(const ByteSource& layer) {
  const auto counted = stoppable(
      [&](std::span<char> buffer) {
        auto count = layer(buffer);
        meter_.done += count.value_or(0);
        return count;
      },
      meter_);
  TarReader reader(counted, remaining_);
  if (auto extracted = extractor_.extract(reader); !extracted) return fail(extracted);
  if (auto drained = drain(counted); !drained) return fail(drained);
  remaining_ = reader.remaining();
  return reader.compressed();
}

Status LayerStack::clear() {
  remaining_ = {};
  meter_.done = 0;
  return extractor_.clear();
}

}  // namespace drover::image
