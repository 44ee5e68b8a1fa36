#include "net/download.hpp"

#include <algorithm>
#include <array>
#include <fcntl.h>
#include <unistd.h>

#include <fmt/format.h>

#include "model/faults.hpp"
#include "net/backoff.hpp"

namespace drover::net {
namespace {

// This outlasts a restart of the server. After that the download fails, so that it becomes a finding.
constexpr Duration time_without_progress = 80s;
// What a server trickles out before each try is given up does not count.
constexpr std::uint64_t least_download_progress = 16 * limits::kib;
// Large enough that handing a piece to the pool costs little beside hashing it.
constexpr std::size_t piece_bytes = 512 * limits::kib;

struct Piece {
  std::string buffer = std::string(piece_bytes, '\0');
  std::string_view bytes;
  std::optional<Status> end;  // how the body ended, if it did
};

// Reads until the piece is full, the body ends, or it is time to show progress.
Task<> receive_piece(HttpStream& stream, Piece& piece) {
  const auto due = std::chrono::steady_clock::now() + 100ms;
  std::size_t filled = 0;
  while (!piece.end && filled < piece_bytes && (filled == 0 || std::chrono::steady_clock::now() < due)) {
    const auto count = co_await stream.read(std::span(piece.buffer).subspan(filled));
    if (count.value_or(0) == 0) piece.end = count ? Status() : fail(count);
    filled += count.value_or(0);
  }
  piece.bytes = {piece.buffer.data(), filled};
}

Task<> store_piece(Download& job, std::string_view bytes, Status& outcome) {
  outcome = co_await offload([&] { return job.append(bytes); });
  job.stored += bytes.size();
}

Task<Status> receive_body(HttpStream& stream, Download& job) {
  if (stream.status() == 416) co_return Status();  // nothing is left
  // A server may ignore Range.
  auto position = stream.status() == 206 ? job.stored : 0;
  const auto total = stream.content_length() ? position + *stream.content_length() : 0;
  const auto expected = job.size.value_or(UINT64_MAX);
  std::array<Piece, 2> pieces;
  co_await receive_piece(stream, pieces[0]);
  for (std::size_t turn = 0; job.stored <= expected; turn = 1 - turn) {
    const auto& piece = pieces.at(turn);
    const auto known = std::min<std::uint64_t>(job.stored - position, piece.bytes.size());
    position += piece.bytes.size();
    Status stored;
    std::vector<Task<>> both;
    both.push_back(store_piece(job, piece.bytes.substr(known), stored));
    if (!piece.end) both.push_back(receive_piece(stream, pieces.at(1 - turn)));
    co_await all_of(std::move(both));
    if (!stored) co_return stored;
    job.progress.count(job.stored, total);
    if (piece.end && !*piece.end && job.stored < expected) co_return job.broken(piece.end->error());
    if (piece.end) break;
  }
  co_return Status();
}

Task<Result<HttpStream>> open_file_url(HttpRequest request, const DialOptions& options, Headers range) {
  request.headers.insert(request.headers.end(), range.begin(), range.end());
  auto stream = co_await open_http(request, options);
  if (!stream) co_return stream;
  const int status = stream->status();
  if (status == 200 || status == 206 || (status == 416 && !range.empty())) co_return stream;
  co_return fail(Error{.code = faults::plan::download_failed,
                       .message = fmt::format("{} answered {}", request.url.to_string(), status),
                       .retryable = status >= 500 || status == 408 || status == 429});
}

Status append_to(const Path& path, std::string_view bytes) {
  return open_file(path, O_WRONLY | O_CREAT | O_APPEND).and_then([&](const Fd& file) {
    return write_all(file.get(), bytes, path);
  });
}

Status verify_and_place(const Path& partial, const Path& path, const std::string& sha256, const Url& url) {
  const auto sum = sha256_of_file(partial);
  if (!sum) return fail(sum);
  if (*sum != sha256) {
    std::ignore = remove_path(partial);
    return fail(
        Error{.code = faults::plan::download_failed,
              .message = fmt::format("{} has the SHA-256 {}, and {} is expected", url.to_string(), *sum, sha256)});
  }
  const auto file = open_file(partial, O_RDONLY);
  if (!file) return fail(file);
  if (::fsync(file->get()) != 0) {
    const int error_number = errno;
    return os_failure(error_number, "writing " + path.string());
  }
  return move_path(partial, path);
}

}  // namespace

Task<Status> download(Download job) {
  Backoff backoff(job.first_wait, 8s);
  auto furthest = job.stored;
  auto last_progress = std::chrono::steady_clock::now();
  for (int tries = 1; job.stored < job.size.value_or(UINT64_MAX); ++tries) {
    Headers range;
    if (job.stored > 0) range.emplace_back("Range", fmt::format("bytes={}-", job.stored));
    auto stream = co_await job.open(std::move(range));
    Status done;
    if (stream) {
      done = co_await receive_body(*stream, job);
    } else {
      done = fail(stream);
    }
    const auto now = std::chrono::steady_clock::now();
    if (job.stored >= furthest + least_download_progress) {
      furthest = job.stored;
      last_progress = now;
      tries = 0;
      backoff.reset();
    }
    const bool stuck = tries == job.tries || now - last_progress >= time_without_progress;
    if (done || !done.error().retryable || stuck || (!stream && !job.retry_open)) co_return done;
    job.progress.retrying(done.error());
    co_await sleep_for(backoff.next());
  }
  co_return Status();
}

Task<Status> download_file(const HttpRequest& request, const DialOptions& options, const Path& path,
                           const std::string& sha256, const DownloadProgress& progress) {
  if (auto made = make_directories(path.parent_path()); !made) co_return made;
  // The checksum is in the name, so that only the same content is resumed.
  const auto partial = path.parent_path() / fmt::format(".{}.{}.part", path.filename().string(), sha256.substr(0, 12));
  std::error_code missing;
  const auto left = std::filesystem::file_size(partial, missing);
  Download job{.open = [&](Headers range) { return open_file_url(request, options, std::move(range)); },
               .append = [&](std::string_view bytes) { return append_to(partial, bytes); },
               .progress = progress};
  // What an earlier call left may be damaged, so a resumed download that does not verify starts once more from zero.
  for (job.stored = missing ? 0 : left;; job.stored = 0) {
    if (auto done = co_await download(job); !done) co_return done;
    auto placed = co_await offload([&] { return verify_and_place(partial, path, sha256, request.url); });
    if (placed || job.stored == 0 || path_exists(partial)) co_return placed;
  }
}

}  // namespace drover::net
