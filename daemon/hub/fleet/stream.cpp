#include "hub/fleet/stream.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "hub/log.hpp"
#include "hub/store/event_log.hpp"
#include "model/state_bounds.hpp"

namespace drover::hub {
namespace {

// A node that is further ahead of the disk than this is not read until the disk has caught up.
constexpr std::size_t most_uncommitted_bytes = 64 * limits::kib;
constexpr std::size_t largest_event_bytes = 256 * limits::kib;
constexpr std::size_t largest_hello_bytes = 2 * limits::mib;
constexpr std::size_t largest_observation_bytes = 16 * limits::kib;
constexpr std::size_t longest_epoch = 128;
constexpr std::size_t most_names = 256;  // the capabilities of a hello, and the probes of a result
constexpr std::uint64_t highest_seq = std::uint64_t{1} << 53;  // the most that every JSON reader keeps exact

// A node's part of the event loop: a tenth, after a first 50 ms that it earns back while it is quiet.
class LoopShare {
 public:
  // Counts the time from `began` to now, and gives how long the node must now go unread.
  Duration spend(std::chrono::steady_clock::time_point began) {
    const auto now = std::chrono::steady_clock::now();
    paid_until_ = std::max(paid_until_, began) + 10 * (now - began);
    const auto owed = std::chrono::duration_cast<Duration>(paid_until_ - now);
    return owed < 500ms ? 0ms : std::min<Duration>(owed - 480ms, 5s);
  }

 private:
  std::chrono::steady_clock::time_point paid_until_;
};

// A slow link goes on without its turn, so that it holds up no other. This never ends.
Task<> give_up_in_time(TaskSemaphore::Lock turn) {
  co_await sleep_for(20ms);
  turn.reset();
  Signal never;
  co_await never.wait();
}

// Why the hub cannot take it, or the empty string.
std::string fault_of(const model::Hello& hello, std::size_t size) {
  if (size > largest_hello_bytes) {
    return "the hello is too large: the limit is " + text::format_bytes(largest_hello_bytes);
  }
  if (hello.epoch.size() > longest_epoch) {
    return fmt::format("the hello is too large: the limit on its epoch is {} bytes", longest_epoch);
  }
  if (hello.capabilities.size() > most_names) {
    return fmt::format("the hello is too large: the limit is {} capabilities", most_names);
  }
  return {};
}

bool within_limits(const model::PlanResult& result) {
  const auto fits = [](const auto& probe) { return probe.first.size() <= model::state_name_bytes; };
  return result.probes.size() <= most_names && std::ranges::all_of(result.probes, fits);
}

// It may be quoted in a finding of another node.
void shorten_error(Error& error) {
  error.code = Code::received(text::shorten(error.code, model::state_text_bytes));
  for (auto* part : {&error.message, &error.remedy}) *part = text::shorten(*part, model::state_text_bytes);
}

class Session {
 public:
  Session(Hub& hub, NodePtr node, net::WebSocket& socket) : hub_(hub), node_(std::move(node)), socket_(socket) {
    if (node_->observed.link) node_->observed.link->close("the node has connected again");
    if (node_->stored.revoked || node_->stored.removed) link_->close("the hub has revoked this node's credential");
    hub_.fleet.update(*node_, [&](Node& node) { node.observed.link = link_; });
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  ~Session() {
    link_->close("the hub is stopping");
    if (node_->observed.link != link_) return;
    const auto disconnect = [](Node& node) {
      node.observed.link.reset();
      node.observed.latest.reset();
      node.observed.seen = wall_time();
      node.observed.has_left = true;
    };
    hub_.fleet.update(*node_, disconnect, {.save_state = true});
  }

  Task<> run() {
    co_await race(read_messages(), write_messages());
    log_info(fmt::format("{} is disconnected: {}", node_->name(), link_->closing));
  }

 private:
  bool open() const { return link_->closing.empty(); }

  // It goes on reading after the hub has chosen to close, since the close handshake needs a reader.
  Task<> read_messages() {
    while (true) {
      const auto received = co_await socket_.read();
      if (!received) co_return link_->close(received.error().message);
      if (!open()) continue;
      const auto began = std::chrono::steady_clock::now();
      auto message = model::decode(*received);
      if (!message) {
        link_->close(message.error().message);
      } else if (!link_->greeted) {
        co_await greet(std::get_if<model::Hello>(&*message), received->size());
      } else {
        take(*message, received->size());
        if (const auto pause = share_.spend(began); pause > 0ms) co_await sleep_for(pause);
      }
      if (uncommitted_bytes_ > most_uncommitted_bytes) {
        co_await hub_.store.until_committed();
        uncommitted_bytes_ = 0;
      }
    }
  }

  Task<> greet(model::Hello* hello, std::size_t size) {
    if (hello == nullptr) co_return link_->close("the first message must be a hello");
    if (auto fault = fault_of(*hello, size); !fault.empty()) co_return link_->close(std::move(fault));
    // An earlier connection's events may still be on their way to the disk.
    co_await hub_.store.until_committed();
    const auto committed = co_await last_committed_seq(hub_.store, node_->stored.id, hello->epoch);
    if (!committed) link_->close(committed.error().message);
    if (!open()) co_return;
    received_ = acknowledged_ = *committed;
    folded_ = hello->seq;

    for (const auto& name : hello->capabilities) link_->capabilities.push_back(text::shorten(name, 64));
    link_->greeted = true;
    link_->heard = wall_time();
    const auto take_hello = [&](Node& node) {
      auto& [stored, observed, desired] = node;
      const bool new_epoch = hello->epoch != stored.epoch;
      if (stored.joined && new_epoch && hello->state.plan.empty()) stored.wiped = true;
      if (!stored.epoch.empty() && new_epoch) bound_epochs(hub_.store, stored.id, stored.epoch, hello->epoch);
      stored.epoch = hello->epoch;
      stored.version = text::shorten(text::one_line(hello->version), 64);
      observed.state = std::move(hello->state);
      model::shorten_texts(observed.state);
      bound(observed.state);
      observed.reported = false;
      observed.result.reset();
      observed.probes.clear();
      observed.latest.reset();
    };
    hub_.fleet.update(*node_, take_hello, {.save_state = true});
    log_info(fmt::format("{} is connected", node_->name()));
    hub_.mover.tell(node_);
  }

  void take(model::Message& message, std::size_t size) {
    link_->heard = wall_time();
    std::visit(Overloaded{
                   [&](model::Event& event) { take_event(event, size); },
                   [&](model::PlanResult& result) { take_result(result); },
                   [&](model::Observed& observed) { take_observation(observed.observation, size); },
                   [&](model::Reply& reply) {
                     if (!reply.answer) shorten_error(reply.answer.error());
                     const auto waiting = link_->replies.find(reply.id);
                     if (waiting != link_->replies.end()) waiting->second = std::move(reply.answer);
                     link_->replied.notify();
                   },
                   [](const auto&) {},
               },
               message);
  }

  void take_event(model::Event& event, std::size_t size) {
    if (event.epoch != node_->stored.epoch) return link_->close("an event is not of the hello's epoch");
    if (event.seq <= received_) return;
    auto* gap = std::get_if<model::Gap>(&event.body);
    if ((gap == nullptr ? event.seq : gap->from) > received_ + 1 || event.seq > highest_seq) {
      return link_->close(fmt::format("event {} came after {}, with no gap for those between", event.seq, received_));
    }
    if (size > largest_event_bytes) {
      note_limit(
          fmt::format("an event over the limit of {} is stored as a gap", text::format_bytes(largest_event_bytes)));
    }
    if (auto* unknown = std::get_if<model::UnknownEvent>(&event.body))
      unknown->type = text::shorten(unknown->type, 128);
    if (gap != nullptr || size > largest_event_bytes) event.body = model::Gap{received_ + 1, event.seq};
    event.plan = text::shorten(event.plan, 128);
    event.node = node_->name();
    received_ = event.seq;
    uncommitted_bytes_ += size;
    append_event(hub_.store, node_->stored.id, event, link_->heard);
    link_->news.notify();
    if (event.seq > folded_) fold(event);
  }

  // Once for each connection and limit.
  void note_limit(const std::string& what) {
    if (noted_.insert(what).second) log_warning(fmt::format("{}: {}", node_->name(), what));
  }

  void bound(model::NodeState& state) {
    if (!model::drop_excess(state)) return;
    note_limit(fmt::format("its steps, probes or findings are over the limit of {}, so some are only among its events",
                           text::format_bytes(model::state_list_bytes)));
  }

  void fold(model::Event& event) {
    if (std::holds_alternative<model::OutputLine>(event.body)) return;
    event.body = model::shortened(std::move(event.body));
    const bool lasting = event.type() != "step" && event.type() != "probe";
    // Only these are ever waited for.
    const bool waited_for = node_->roles().server() || node_->desired.turn;
    const auto apply = [&](Node& node) {
      node.observed.state.apply(event);
      bound(node.observed.state);
    };
    hub_.fleet.update(*node_, apply, {.save_state = lasting, .wake = lasting && waited_for});
    // A short event makes the whole state queue again. This lets about 1 MiB of such copies wait.
    if (lasting) uncommitted_bytes_ += model::weight_of(node_->observed.state) / 16;
  }

  void take_result(model::PlanResult& result) {
    if (!within_limits(result)) {
      return link_->close(fmt::format("a result is over the limit of {} probes, or of {} for a probe's name",
                                      most_names, text::format_bytes(model::state_name_bytes)));
    }
    result.outcome = Open<model::Outcome>(text::shorten(result.outcome.name(), 64));
    result.error = text::shorten(result.error, limits::output_line_bytes);
    const auto& [stored, observed, desired] = *node_;
    if (!stored.given || result.delivery != stored.delivery || result.plan != stored.given->checksum) return;
    if (observed.reported && observed.result == result) return;
    hub_.fleet.update(*node_, [&](Node& node) {
      if (result.outcome != model::Outcome::running) node.observed.probes = result.probes;
      node.observed.result = std::move(result);
      node.observed.reported = true;
    });
  }

  // A node cannot have the hub drain or delete another one's Node by giving that name as its own.
  bool may_have_node_name(const std::string& name) const {
    return model::parse_node_name(name) == name && std::ranges::none_of(hub_.fleet.nodes(), [&](const NodePtr& other) {
             return other != node_ && other->gets_plans() && (other->name() == name || other->node_name() == name);
           });
  }

  void take_observation(model::Observation& seen, std::size_t size) {
    if (size > largest_observation_bytes) {
      return note_limit(
          fmt::format("an observation over the limit of {} is ignored", text::format_bytes(largest_observation_bytes)));
    }
    const bool renamed = seen.node_name != node_->node_name() && may_have_node_name(seen.node_name);
    const auto addresses = model::parse_addresses(seen.address).value_or(std::vector<std::string>());
    const auto keep = [&](Node& node) {
      if (renamed) node.stored.own_node_name = seen.node_name;
      if (addresses.size() == 1 && addresses.front() != "127.0.0.1") node.stored.own_address = addresses.front();
      if (!seen.runtime_version.empty())
        node.stored.runtime_version = text::shorten(text::one_line(seen.runtime_version), 64);
      node.observed.latest = std::move(seen);
    };
    hub_.fleet.update(*node_, keep, {.wake = node_->roles().server() || node_->stored.on_trial});
  }

  Task<> write_messages() {
    const auto deadline = std::chrono::steady_clock::now() + 30s;
    while (open() && !link_->greeted) {
      co_await link_->news.wait_for(30s);
      if (!link_->greeted && std::chrono::steady_clock::now() >= deadline) link_->close("no hello came in 30s");
    }
    if (open()) co_await send(model::Welcome{acknowledged_});
    while (open()) {
      if (!link_->requests.empty()) {
        co_await send_next_request();
      } else if (notice_ != node_->desired.notice) {
        co_await send_notice();
      } else if (offer_is_due() || received_ > acknowledged_) {
        co_await send_what_is_committed();
      } else {
        co_await link_->news.wait();
      }
    }
    co_await race(socket_.close(text::shorten(link_->closing, 120)), sleep_for(2s));
  }

  bool offer_is_due() const {
    const auto& node = *node_;
    return node.stored.given && node.stored.delivery != offered_ && !hub_.fleet.paused() && !node.would_found_again() &&
           !node.outran_backup() && node.lacks(node.stored.given->capabilities).empty();
  }

  // A plan too waits for the disk: after a crash the hub must know of every plan that a node may be running.
  Task<> send_what_is_committed() {
    // Nothing else is sent to this node meanwhile, so the wait for a turn has an end.
    std::optional<TaskSemaphore::Lock> turn;
    if (!offer_is_due()) turn = co_await within(8s, hub_.acknowledging.lock());
    const auto seq = received_;
    const auto delivery = node_->stored.delivery;
    if (!co_await hub_.store.commit() || !open()) co_return;
    turn.reset();
    if (seq > acknowledged_) {
      acknowledged_ = seq;
      co_await send(model::Ack{seq});
    }
    if (offer_is_due() && node_->stored.delivery == delivery) co_await send_offer(delivery);
  }

  Task<> send_offer(std::string delivery) {
    const auto plan = node_->stored.given;
    TaskSemaphore::Lock turn;
    if (plan->shared) turn = co_await hub_.sending_plans.lock();
    if (!open() || !offer_is_due() || node_->stored.delivery != delivery) co_return;
    offered_ = delivery;
    model::PlanOffer offer{.plan = plan->own, .delivery = delivery, .drained = node_->stored.drained};
    co_await send(std::move(offer), plan->shared, std::move(turn));
  }

  Task<> send_notice() {
    auto turn = co_await hub_.sending_notices.lock();
    if (!open() || notice_ == node_->desired.notice) co_return;
    notice_ = node_->desired.notice;
    co_await send(model::Notice{*notice_}, nullptr, std::move(turn));
  }

  Task<> send_next_request() {
    TaskSemaphore::Lock turn;
    if (link_->requests.front().shared) turn = co_await hub_.sending_plans.lock();
    // It may have been taken back meanwhile.
    if (!open() || link_->requests.empty()) co_return;
    auto next = std::move(link_->requests.front());
    link_->requests.pop_front();
    co_await send(std::move(next.request), std::move(next.shared), std::move(turn));
  }

  Task<> send(model::Message message, std::shared_ptr<const SharedFiles> shared = nullptr,
              TaskSemaphore::Lock turn = nullptr) {
    const auto encoded = model::encode(message);
    auto writing = write(shared ? with_shared_files(encoded, *shared) : net::WebSocket::Parts{encoded});
    if (turn) {
      co_await race(std::move(writing), give_up_in_time(std::move(turn)));
    } else {
      co_await std::move(writing);
    }
  }

  Task<> write(net::WebSocket::Parts parts) {
    if (const auto sent = co_await socket_.write_joined(parts); !sent) link_->close(sent.error().message);
  }

  Hub& hub_;
  NodePtr node_;
  net::WebSocket& socket_;
  std::shared_ptr<Link> link_ = std::make_shared<Link>();
  std::uint64_t received_ = 0;
  std::uint64_t acknowledged_ = 0;
  std::uint64_t folded_ = 0;  // the hello's state holds the events up to here
  std::size_t uncommitted_bytes_ = 0;
  LoopShare share_;
  std::set<std::string> noted_;
  std::string offered_;
  std::optional<std::vector<model::Finding>> notice_;  // as last sent
};

}  // namespace

Task<> run_stream(Hub& hub, NodePtr node, net::WebSocket socket) {
  Session session(hub, std::move(node), socket);
  co_await session.run();
}

}  // namespace drover::hub
