#include "image/unpack.hpp"

#include "image/extractor.hpp"

namespace drover::image {

Status unpack_archive(const Path& archive, const Path& destination) {
  const auto context = "unpacking " + archive.string() + " into " + destination.string();
  auto source = file_source(archive);
  if (!source) return fail(source, context);
  auto extractor = make_directories(destination).and_then([&] {
    return Extractor::open(destination, Extractor::Writeback::at_once);
  });
  if (!extractor) return fail(extractor, context);
  TarReader reader(std::move(*source));
  const auto done = extractor->extract(reader);
  if (done) return {};
  std::ignore = extractor->clear();
  return fail(done, context);
}

}  // namespace drover::image
