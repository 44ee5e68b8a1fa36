#include "image/stage.hpp"

#include <algorithm>
#include <malloc.h>

#include "base/text.hpp"
#include "image/errors.hpp"
#include "image/pull.hpp"
#include "image/tarballs.hpp"

namespace drover::image {
namespace {

constexpr Duration progress_period = 100ms;
constexpr std::size_t most_notes = 8;

std::string with_notes(std::string words, const Notes& notes) {
  const auto shown = std::min(notes.size(), most_notes);
  for (std::size_t index = 0; index < shown; ++index) words += "; " + notes[index];
  if (shown < notes.size()) words += "; and " + std::to_string(notes.size() - shown) + " more";
  return words;
}

// Where no registry has the image or none is in reach, a tarball was most likely meant to serve.
void blame_tarballs(Error& error, const std::vector<Error>& near_misses) {
  if (near_misses.empty() || !model::is_in(faults::image::all, error.code) || error.code == code::registries_invalid)
    return;
  if (std::ranges::count(near_misses, code::tarball_tag_mismatch, &Error::code) > 0) {
    error.code = code::tarball_tag_mismatch;
  } else if (error.code == code::unreachable || error.code == code::not_found) {
    error.code = near_misses.front().code;
  }
}

Task<Result<std::string>> pull_as_configured(const Reference& image, const Sources& sources, LayerStack& stack,
                                             Notes& notes) {
  auto registries = co_await offload([&] { return load_registries(sources.registries_files); });
  if (!registries) co_return fail(registries);
  std::ranges::copy(registries->notes, std::back_inserter(notes));
  const PullSettings settings{std::move(*registries), docker_config_files(), sources.proxy};
  co_return co_await pull_image(image, settings, sources.cache_directory, stack, notes);
}

Task<Result<std::string>> find_and_unpack(const Reference& image, const Sources& sources, LayerStack& stack) {
  auto search = co_await offload([&] { return unpack_from_tarballs(image, sources.images_directory, stack); });
  if (!search) co_return fail(search);
  // The likeliest cause comes first, and so is never among the notes that are cut.
  std::ranges::stable_partition(search->near_misses,
                                [](const Error& miss) { return miss.code == code::tarball_tag_mismatch; });
  Notes notes;
  for (const auto& miss : search->near_misses) notes.push_back("passed over " + miss.message);
  if (search->unpacked_from) co_return with_notes(search->unpacked_from->string(), notes);

  auto pulled = co_await pull_as_configured(image, sources, stack, notes);
  if (pulled) co_return with_notes(*pulled, notes);
  blame_tarballs(pulled.error(), search->near_misses);
  pulled.error().message = with_notes(pulled.error().message, notes);
  co_return pulled;
}

// Being cancelled is how it learns that the blocking work must stop.
Task<> watch_meter(Meter& meter, const Progress& progress) {
  const std::unique_ptr<Meter, void (*)(Meter*)> stop(&meter, [](Meter* watched) { watched->stopped = true; });
  for (std::pair<std::uint64_t, std::uint64_t> told;;) {
    co_await sleep_for(progress_period);
    const std::pair now(meter.done.load(), meter.total.load());
    if (progress && std::exchange(told, now) != now) progress(std::min(now.first, now.second), now.second);
  }
}

Task<> keep_outcome(Task<Result<std::string>> work, Result<std::string>& outcome) {
  outcome = co_await std::move(work);
}

Task<Result<std::string>> stage_watched(const Reference& image, const Path& destination, const Sources& sources,
                                        const Progress& progress) {
  auto extractor = Extractor::open(destination);
  if (!extractor) co_return fail(extractor);

  Meter meter;
  LayerStack stack(std::move(*extractor), meter);
  // Also on cancellation: no unverified file stays behind.
  std::unique_ptr<LayerStack, void (*)(LayerStack*)> unfinished(&stack, [](LayerStack* left) { (void)left->clear(); });
  Result<std::string> outcome;
  co_await race(watch_meter(meter, progress), keep_outcome(find_and_unpack(image, sources, stack), outcome));
  if (!outcome) co_return outcome;
  if (progress) progress(meter.total, meter.total);
  std::ignore = unfinished.release();
  co_return outcome;
}

}  // namespace

Task<Result<std::string>> stage_image(const std::string& reference, const Path& destination, const Sources& sources,
                                      const Progress& progress) {
  const auto image = parse_reference(reference);
  if (!image) co_return fail(image);
  auto staged = co_await stage_watched(*image, destination, sources, progress);
  // The pool's threads would keep the freed buffers for as long as the agent idles.
  ::malloc_trim(0);
  if (!staged) co_return fail(staged, "getting " + image->to_string());
  co_return staged;
}

}  // namespace drover::image
