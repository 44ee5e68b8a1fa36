#include "hub/history.hpp"

#include <array>
#include <limits>

#include "hub/log.hpp"

namespace drover::hub {
namespace {

// By worth: the age of findings is divided by this.
constexpr std::array age_divisors{10, 3, 1};

// Drops the oldest events of one worth: those from before `cutoff`, and more until `excess` bytes are gone. It takes
// a few thousand at most, so that new events get their turn. True if it dropped any.
Task<Result<bool>> drop_oldest(Store& store, std::int64_t worth, std::int64_t cutoff, std::int64_t excess) {
  Statement query{
      "SELECT received, position, size FROM events WHERE worth = ? AND received < ? "
      "ORDER BY received, position LIMIT 5000",
      {worth, excess > 0 ? std::numeric_limits<std::int64_t>::max() : cutoff}};
  const auto rows = co_await store.read(std::move(query));
  if (!rows) co_return fail(rows);
  const Row* last = nullptr;
  for (const auto& row : *rows) {
    if (excess <= 0 && row.integer(0) >= cutoff) break;
    excess -= row.integer(2);
    last = &row;
  }
  if (last == nullptr) co_return false;
  store.write({"DELETE FROM events WHERE worth = ? AND (received, position) <= (?, ?)",
               {worth, last->integer(0), last->integer(1)}});
  co_await store.until_committed();
  co_return true;
}

Task<Result<bool>> trim_history(Store& store, Duration age, std::int64_t bytes) {
  const auto size = co_await measure_history(store);
  if (!size) co_return fail(size);
  std::int64_t worth = 0;
  for (const int divisor : age_divisors) {
    const auto cutoff = (wall_time() - age / divisor).time_since_epoch().count();
    auto dropped = co_await drop_oldest(store, worth++, cutoff, size->bytes - bytes);
    if (!dropped || *dropped) co_return dropped;
  }
  co_return false;
}

}  // namespace

std::int64_t worth_of(const model::Event& event) {
  if (event.expendable()) return 0;
  return event.type() == "finding" || event.type() == "resolved" ? 2 : 1;
}

Task<Result<HistorySize>> measure_history(Store& store) {
  Statement query{"SELECT bytes, events_ever FROM history"};
  const auto rows = co_await store.read(std::move(query));
  if (!rows) co_return fail(rows);
  co_return rows->empty() ? HistorySize() : HistorySize{rows->front().integer(0), rows->front().integer(1)};
}

Task<> bound_history(Store& store, Duration age, std::int64_t bytes) {
  while (true) {
    const auto dropped = co_await trim_history(store, age, bytes);
    if (!dropped) log_error(dropped.error(), "Old events are not being dropped");
    if (!dropped.value_or(false)) co_await sleep_for(dropped ? 1s : 60s);
  }
}

}  // namespace drover::hub
