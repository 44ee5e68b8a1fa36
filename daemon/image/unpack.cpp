#include "image/unpack.hpp"

#include "image/extractor.hpp"

namespace drover::image {
namespace {

Status extract_file(const Path& archive, const Path& destination) {
  auto source = file_source(archive);
  if (!source) return fail(source);
  auto extractor = Extractor::open(destination, Extractor::Style::install);
  if (!extractor) return fail(extractor);
  TarReader reader(std::move(*source));
  return extractor->extract(reader);
}

Status unpack_into_empty(const Path& archive, const Path& destination) {
  auto done = extract_file(archive, destination);
  if (!done) {
    if (auto extractor = Extractor::open(destination, Extractor::Style::install)) (void)extractor->clear();
  }
  return done;
}

// A trial in a scratch folder finds damage, and a lack of space, before any file is replaced.
Status unpack_over_files(const Path& archive, const Path& destination) {
  const auto scratch = destination / ".drover-unpack.tmp";
  const auto trial = remove_path(scratch).and_then([&] { return make_directories(scratch, 0700); }).and_then([&] {
    return extract_file(archive, scratch);
  });
  const auto removed = remove_path(scratch);
  if (!trial) return fail(trial);
  if (!removed) return fail(removed);
  return extract_file(archive, destination);
}

}  // namespace

Status unpack_archive(const Path& archive, const Path& destination) {
  if (auto made = make_directories(destination); !made) return made;
  const auto present = list_directory(destination);
  if (!present) return fail(present);
  const auto done =
      present->empty() ? unpack_into_empty(archive, destination) : unpack_over_files(archive, destination);
  if (!done) return fail(done, "unpacking " + archive.string() + " into " + destination.string());
  return {};
}

}  // namespace drover::image
