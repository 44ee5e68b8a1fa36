#include "image/download.hpp"

#include <algorithm>

#include "image/errors.hpp"

namespace drover::image {
namespace {

// Large enough that handing a piece to the pool costs little beside hashing it.
constexpr std::size_t piece_bytes = 512 * limits::kib;

struct Piece {
  std::string buffer = std::string(piece_bytes, '\0');
  std::size_t filled = 0;
  Status received;

  bool last() const { return filled < buffer.size(); }
};

Task<> receive_piece(net::HttpStream& stream, Piece& piece) {
  for (piece.filled = 0; piece.last();) {
    const auto count = co_await stream.read(std::span(piece.buffer).subspan(piece.filled));
    if (!count) piece.received = fail(count);
    if (count.value_or(0) == 0) break;
    piece.filled += *count;
  }
}

Task<> append_piece(Blob& blob, std::string_view bytes, Status& outcome) {
  outcome = co_await offload([&] { return blob.append(bytes); });
}

// Ends at the end of the body, or as soon as the blob is longer than it should be.
Task<Status> receive_body(const Transport& transport, net::HttpStream& stream, Blob& blob) {
  // A server may ignore Range.
  auto to_skip = stream.status() == 206 ? 0 : blob.size();
  Piece piece;
  Piece next;
  co_await receive_piece(stream, piece);
  for (; blob.size() <= blob.layer().size; std::swap(piece, next)) {
    const auto skipped = std::min<std::uint64_t>(to_skip, piece.filled);
    to_skip -= skipped;
    // One piece is hashed and written while the next arrives.
    Status appended;
    std::vector<Task<>> both;
    both.push_back(
        append_piece(blob, std::string_view(piece.buffer).substr(skipped, piece.filled - skipped), appended));
    if (!piece.last()) both.push_back(receive_piece(stream, next));
    co_await all_of(std::move(both));
    if (!appended) co_return appended;
    if (!piece.received && blob.size() < blob.layer().size) co_return transport.network_failure(piece.received.error());
    if (piece.last()) break;
  }
  co_return Status();
}

// Goes on where a broken connection left off, and gives up after three in a row that brought nothing much.
Task<Status> fill_blob(RegistryClient& client, Blob& blob) {
  for (std::size_t breaks = 0; blob.size() < blob.layer().size;) {
    const auto before = blob.size();
    auto stream = co_await client.open_blob(blob.layer().digest, before);
    if (!stream) co_return fail(stream);
    const auto received = co_await receive_body(client.transport(), *stream, blob);
    if (received) break;
    if (blob.size() >= before + piece_bytes) breaks = 0;
    if (received.error().code != code::unreachable || breaks == retry_waits.size()) co_return received;
    co_await sleep_for(retry_waits.at(breaks++));
  }
  co_return co_await offload([&] { return blob.verify(); });
}

Task<> fill_and_close(RegistryClient& client, Blob& blob, Status& outcome) {
  outcome = co_await fill_blob(client, blob);
  blob.close();
}

Task<> unpack_blob(Blob& blob, LayerStack& stack, Status& outcome) {
  const auto added = co_await offload([&] { return stack.add(blob.follow(stack.meter())); });
  if (!added) outcome = fail(added);
}

}  // namespace

Task<Status> download_layer(RegistryClient& client, const Descriptor& layer, const BlobCache& cache,
                            LayerStack& stack) {
  const auto opened = co_await offload([&] { return cache.open(layer, stack.meter()); });
  if (!opened) co_return fail(opened);
  auto& blob = **opened;
  Status filled;
  Status unpacked;
  // What an earlier pull left is completed and verified first. If it was damaged, the layer is fetched anew.
  if (blob.size() > 0) {
    filled = co_await fill_blob(client, blob);
    if (!filled && filled.error().code != code::digest_mismatch) co_return filled;
  }
  std::vector<Task<>> sides;
  if (blob.size() > 0) {
    blob.close();
  } else {
    sides.push_back(fill_and_close(client, blob, filled));
  }
  sides.push_back(unpack_blob(blob, stack, unpacked));
  co_await all_of(std::move(sides));
  // Wrong or missing bytes are the reason why they did not unpack.
  co_return filled ? unpacked : filled;
}

}  // namespace drover::image
