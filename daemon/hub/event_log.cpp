#include "hub/event_log.hpp"

namespace drover::hub {

void append_event(Store& store, const std::string& node_id, const model::Event& event, TimePoint received) {
  const auto seq = static_cast<std::int64_t>(event.seq);
  store.write({"INSERT OR IGNORE INTO events (node, epoch, seq, received, type, event) VALUES (?, ?, ?, ?, ?, ?)",
               {node_id, event.epoch, seq, received.time_since_epoch().count(), std::string(event.type()),
                json::dump(model::to_json(event))}});
  // Kept apart from the events, so that dropping old ones does not make a node send them again.
  store.write({"REPLACE INTO epochs VALUES (?, ?, ?)", {node_id, event.epoch, seq}});
}

Task<Result<std::uint64_t>> last_committed_seq(Store& store, std::string node_id, std::string epoch) {
  Statement query{"SELECT seq FROM epochs WHERE node = ? AND epoch = ?", {node_id, epoch}};
  const auto rows = co_await store.read(std::move(query));
  if (!rows) co_return fail(rows);
  co_return rows->empty() ? 0 : static_cast<std::uint64_t>(rows->front().integer(0));
}

Task<Result<json::Array>> EventCursor::next(Store& store) {
  Statement query{"SELECT position, received, event FROM events WHERE position > ? ORDER BY position LIMIT 200",
                  {position}};
  if (!node_id.empty()) {
    query = {"SELECT position, received, event FROM events WHERE position > ? AND node = ? ORDER BY position LIMIT 200",
             {position, node_id}};
  }
  const auto rows = co_await store.read(std::move(query));
  if (!rows) co_return fail(rows);
  json::Array events;
  std::size_t bytes = 0;
  for (const auto& row : *rows) {
    auto event = record_in(row, 2);
    if (!event) co_return fail(event);
    (*event)["received"] = format_time_ms(TimePoint(Duration(row.integer(1))));
    events.emplace_back(std::move(*event));
    position = row.integer(0);
    bytes += row.text(2).size();
    if (bytes > limits::mib) break;
  }
  co_return events;
}

}  // namespace drover::hub
