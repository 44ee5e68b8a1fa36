#include "agent/sources/rancher.hpp"

#include <cstdlib>

#include <fmt/format.h>

#include "agent/sources/folder_watch.hpp"
#include "base/crypto.hpp"
#include "base/log.hpp"
#include "base/state_file.hpp"
#include "base/text.hpp"
#include "net/backoff.hpp"
#include "rancher/secret_cause.hpp"
#include "rancher/secret_client.hpp"
#include "rancher/secret_delivery.hpp"
#include "rancher/secret_status.hpp"
#include "rancher/secret_write.hpp"

namespace drover::sources {
namespace {

using SteadyClock = std::chrono::steady_clock;

// In a healthy join the Secret is missing or empty for a moment.
constexpr Duration no_plan_grace = 10s;
// A session that lasted this long was a good one, however it ended.
constexpr Duration good_session = 2s;
constexpr Duration ledger_retry_period = 1s;
constexpr Duration until_woken = 24h;
constexpr std::size_t delivery_id_characters = 16;

bool strict_verify() {
  const char* value = std::getenv("CATTLE_AGENT_STRICT_VERIFY");
  return value != nullptr && text::equals_ignoring_case(value, "true");
}

rancher::Ledger load_ledger(const Path& path) {
  if (!path_exists(path)) return {};
  const auto ledger = load_state<rancher::Ledger>(path);
  if (!ledger) log::warning(path.string() + " is ignored: " + ledger.error().message);
  return ledger.value_or(rancher::Ledger());
}

// A request that is repeated until it works. One failure is no news; a few in a row are a finding.
struct Retries {
  static constexpr int failures_worth_a_finding = 3;

  net::Backoff backoff{250ms, 20s};
  int failures = 0;
  std::optional<model::Finding> finding;

  void failed(const Error& error, const Code& fallback_code, const model::Details& details = {}) {
    log::debug(error.message);
    // A timeout has taken long enough as it is.
    failures += error.code == faults::net::timeout ? 2 : 1;
    if (failures < failures_worth_a_finding) return;
    finding = model::finding_from(error, fallback_code);
    model::refine(*finding, details);
  }
  void worked() {
    failures = 0;
    finding.reset();
  }
};

// A session is one list and the watch that follows it. Versions of the Secret are compared only within a session, and
// one task makes every list and every write, so that an old version never passes for news.
class RancherSource : public Source {
 public:
  RancherSource(const rancher::StockConfig& config, const node::Paths& paths, bool shows_cause)
      : connection_(config.connection_info_file, paths.spare_rancher_connection()),
        ledger_path_(paths.rancher_ledger()),
        ledger_(load_ledger(ledger_path_)),
        saved_ledger_(ledger_),
        shows_cause_(shows_cause) {}

  Task<> run(Inbox inbox) override {
    inbox_ = std::move(inbox);
    co_await refresh_connection();
    for (;;) co_await race(connection_replaced(), follow_secret());
  }

  void report(const std::string& /*slot*/, const plans::PlanStatus& status) override {
    if (status_ == status) return;
    status_ = status;
    flushed_ = false;
    wake();
  }

  void show(const model::NodeState& state) override {
    auto shown = rancher::encode_status(state);
    auto cause = shows_cause_ ? rancher::encode_cause(state) : "";
    if (rancher::same_status(shown, shown_) && cause == cause_) return;
    shown_ = std::move(shown);
    cause_ = std::move(cause);
    shown_plan_ = state.plan;
    wake();
  }

  // The stock agent keeps entries that it does not know, so one that stayed would keep the node unhealthy for good.
  void prepare_to_stop() override {
    shows_cause_ = false;
    cause_.clear();
    wake();
  }

  std::string left_behind() const override {
    if (!cause_written_) return {};
    return "drover's entry could not be taken out of the plan Secret's probe-statuses, so Rancher counts this node as "
           "unhealthy until drover starts again. If it never will, see \"The cause in Rancher\" in "
           "docs/reference/rancher.md";
  }

  bool flushed() const override { return flushed_ && (shows_cause_ || !cause_written_); }

 private:
  enum class Carries { result, status_only };

  void wake() {
    woken_ = true;
    wakeup_.notify();
  }

  Task<bool> refresh_connection() {
    connection_folder_.add(connection_.path().parent_path());
    const bool changed = co_await connection_.refresh();
    publish_findings();
    co_return changed;
  }

  Task<> connection_replaced() {
    for (bool changed = false; !changed;) {
      co_await connection_folder_.changed();
      changed = co_await refresh_connection();
    }
    log::info(connection_.path().string() + " has changed; connecting with it");
  }

  Task<> follow_secret() {
    while (!connection_.current()) co_await sleep_for(until_woken);
    rancher::SecretClient client(*connection_.current(), strict_verify());
    const auto server = connection_.current()->kube.server.origin();
    reading_.backoff.reset();
    for (;;) {
      const auto started = SteadyClock::now();
      const auto ended = co_await session(client);
      if (!ended) {
        reading_.failed(ended.error(), faults::net::refused, {{"server", server}});
        client.hang_up();
      }
      publish_findings();
      if (SteadyClock::now() - started > good_session && !reading_.finding) reading_.backoff.reset();
      if (!std::exchange(outdated_, false)) co_await sleep_for(reading_.backoff.next());
    }
  }

  Task<Status> session(rancher::SecretClient& client) {
    auto listing = co_await client.list();
    if (!listing) co_return fail(listing);
    secret_ = std::move(listing->secret);
    deleted_ = false;
    watch_end_.reset();
    co_await race(serve(client), watch(client, listing->version));
    co_return watch_end_.value_or(Status());
  }

  Task<> watch(rancher::SecretClient& client, std::string version) {
    rancher::SecretEvents events;
    events.opened = [this] {
      reading_.worked();
      publish_findings();
    };
    events.changed = [this](rancher::PlanSecret secret, bool deleted) {
      reading_.backoff.reset();
      take(std::move(secret), deleted);
    };
    watch_end_ = co_await client.watch(std::move(version), std::move(events));
    wake();
    // serve() ends the session, once no write is on its way.
    for (;;) co_await sleep_for(until_woken);
  }

  void take(rancher::PlanSecret secret, bool deleted) {
    if (secret_ && (deleted ? secret_->newer_than(secret) : !secret.newer_than(*secret_))) return;
    secret_ = std::move(secret);
    deleted_ = deleted;
    wake();
  }

  Task<> serve(rancher::SecretClient& client) {
    for (;;) {
      woken_ = false;
      const auto pause = co_await reconcile(client);
      publish_findings();
      if (watch_end_ || outdated_) co_return;
      if (!woken_) co_await wakeup_.wait_for(ledger_fault_ ? std::min(pause, ledger_retry_period) : pause);
    }
  }

  // Does the next thing that the Secret calls for, and says how long nothing else will be due.
  Task<Duration> reconcile(rancher::SecretClient& client) {
    if (ledger_fault_) co_await save_ledger();
    cause_written_ = secret_ && !deleted_ && !rancher::cause_in(*secret_).empty();
    inbox_.set_needs_no_plan(secret_ && !deleted_ && secret_->imported() && (*secret_)[rancher::key::plan].empty());
    if (!secret_ || deleted_ || !rancher::offers_plan(*secret_)) {
      if (cause_written_) co_return co_await write(client, rancher::without_cause(*secret_));
      co_return go_without_plan(client);
    }
    no_plan_since_.reset();
    no_plan_.reset();

    // A copy, since the watch goes on while this waits.
    const auto secret = *secret_;
    const auto before = ledger_;
    ledger_ = rancher::advance(ledger_, secret, random_hex(delivery_id_characters));
    if (secret[rancher::key::plan_state] == rancher::plan_state::pending) co_return co_await claim(client, secret);
    co_await save_ledger();
    const auto terms = rancher::terms_of(secret, ledger_);
    if (std::exchange(delivered_, terms) != terms) inbox_.deliver(rancher::delivery_of(secret, before, ledger_));
    co_return co_await write_results(client, secret);
  }

  // The ledger and the plan are saved meanwhile, as the run waits for all three. After a crash the revision shows a
  // claim that the ledger lacks.
  Task<Duration> claim(rancher::SecretClient& client, const rancher::PlanSecret& secret) {
    Duration pause{};
    const auto send = [&]() -> Task<> { pause = co_await write(client, rancher::claimed(secret)); };
    std::vector<Task<>> all;
    all.push_back(send());
    all.push_back(save_ledger());
    all.push_back(inbox_.expect(secret[rancher::key::plan]));
    co_await all_of(std::move(all));
    co_return pause;
  }

  // Nothing is written here, not even drover-status: Rancher releases that read snapshot lists from the Secret take
  // any data at all to mean that it has a plan, and dereference nil where it has none.
  Duration go_without_plan(const rancher::SecretClient& client) {
    if (!no_plan_since_) inbox_.withdraw(plans::server_slot);
    delivered_.reset();
    nothing_to_write();
    left_out_.reset();
    const auto now = SteadyClock::now();
    if (!no_plan_since_) no_plan_since_ = now;
    const auto grace_left = std::chrono::ceil<Duration>(*no_plan_since_ + no_plan_grace - now);
    if (grace_left > 0ms) return grace_left;
    no_plan_ = rancher::why_no_plan(deleted_ ? std::nullopt : secret_, client.name());
    return until_woken;
  }

  // A full disk stops no delivery: the ledger in memory serves until it can be saved.
  Task<> save_ledger() {
    if (ledger_ == saved_ledger_ && !ledger_fault_) co_return;
    const auto saved = co_await offload([this] { return save_state(ledger_path_, ledger_); });
    ledger_fault_.reset();
    if (saved) saved_ledger_ = ledger_;
    if (!saved) ledger_fault_ = model::finding_from(saved.error(), faults::host::read_only);
  }

  Task<Duration> write_results(rancher::SecretClient& client, const rancher::PlanSecret& secret) {
    // The result is worked out without the cause, and the cause then follows from the result, in the same write.
    const auto bare = rancher::without_cause(secret);
    auto next = status_ ? rancher::with_result(bare, ledger_.delivery, *status_) : rancher::SecretWrite{bare};
    note_left_out(next.left_out);
    const auto old_cause = rancher::cause_in(secret);
    const bool same_cause = text::without_digits(old_cause) == text::without_digits(cause_);
    const auto cause = shown_plan_ != ledger_.checksum ? "" : same_cause ? old_cause : cause_;
    const bool must_withdraw = !old_cause.empty() && (!shows_cause_ || rancher::failing_probes(next.secret).empty());
    const bool has_result = next.secret.data != bare.data || must_withdraw;
    const bool has_room = rancher::data_size(next.secret) - secret[rancher::key::status].size() + shown_.size() +
                              rancher::cause_entry_bytes <=
                          rancher::secret_bytes;
    if (has_room) next.secret = rancher::with_cause(std::move(next.secret), cause);
    const bool has_status = has_room && !shown_.empty() && !rancher::same_status(shown_, secret[rancher::key::status]);
    if (has_status) next.secret.data[rancher::key::status] = shown_;
    flushed_ = !has_result;
    if (has_result) co_return co_await write(client, next.secret);
    if (!has_status && rancher::cause_in(next.secret) == old_cause) {
      nothing_to_write();
      co_return until_woken;
    }
    const auto now = SteadyClock::now();
    if (!status_differs_since_) status_differs_since_ = now;
    if (const auto delay = pace_.delay(*status_differs_since_, now); delay > 0ms) co_return delay;
    co_return co_await write(client, next.secret, Carries::status_only);
  }

  void nothing_to_write() {
    flushed_ = true;
    status_differs_since_.reset();
    writing_.worked();
    writing_.backoff.reset();
  }

  void note_left_out(const std::vector<std::string>& names) {
    left_out_.reset();
    if (names.empty()) return;
    left_out_ = model::make_finding(
        faults::plan::status_unwritable,
        fmt::format("The result is reported without the output of {}, which does not fit in the plan Secret's 1 MiB.",
                    text::join(names, ", ")));
    left_out_->subject = "output";
    left_out_->severity = model::Severity::warning;
    left_out_->steps = {{"Make that instruction print less, or do not save its output.", "", model::Where::rancher}};
  }

  Task<Duration> write(rancher::SecretClient& client, const rancher::PlanSecret& next,
                       Carries carries = Carries::result) {
    const bool status_only = carries == Carries::status_only;
    // Each wake-up would otherwise repeat a write that has just been refused.
    const auto now = SteadyClock::now();
    if (next.version() == refused_version_ && now < retry_at_) co_return std::chrono::ceil<Duration>(retry_at_ - now);

    cause_written_ = cause_written_ || !rancher::cause_in(next).empty();
    auto stored = co_await client.update(next);
    if (stored && *stored) {
      take(std::move(**stored), false);
      writing_.worked();
      writing_.backoff.reset();
      status_differs_since_.reset();
      if (status_only) pace_.spend(now);
      co_return until_woken;
    }
    if (!stored) writing_.failed(stored.error(), faults::plan::status_unwritable);
    // Rancher gets all that it needs without drover-status.
    if (writing_.finding && status_only) writing_.finding->severity = model::Severity::warning;
    // After a conflict the watch has most often brought the newer version already. If not, a list does.
    outdated_ = stored && secret_->version() == next.version();
    const auto pause = writing_.backoff.next();
    refused_version_ = next.version();
    retry_at_ = SteadyClock::now() + pause;
    co_return pause;
  }

  void publish_findings() {
    std::vector<model::Finding> findings;
    // While the server cannot be read, what was last known of the Secret is no news.
    const bool in_touch = !reading_.finding;
    const std::optional<model::Finding> none;
    for (const auto& finding : {connection_.fault(), reading_.finding, in_touch ? writing_.finding : none,
                                in_touch ? no_plan_ : none, ledger_fault_, left_out_}) {
      if (finding) findings.push_back(*finding);
    }
    if (findings == published_) return;
    published_ = findings;
    inbox_.set_findings(std::move(findings));
  }

  Inbox inbox_;
  rancher::ConnectionFile connection_;
  FolderWatch connection_folder_;
  Path ledger_path_;
  rancher::Ledger ledger_;
  rancher::Ledger saved_ledger_;

  std::optional<rancher::PlanSecret> secret_;  // the newest version of this session
  bool deleted_ = false;                       // secret_ is its last version
  bool outdated_ = false;                      // the server has a newer one, which the watch has not brought
  std::optional<Status> watch_end_;
  Signal wakeup_;
  bool woken_ = false;

  std::optional<rancher::Terms> delivered_;
  std::optional<plans::PlanStatus> status_;
  bool flushed_ = true;
  std::string shown_;
  std::string shown_plan_;
  bool shows_cause_;
  std::string cause_;
  bool cause_written_ = false;  // the Secret has one, or may have
  rancher::StatusPace pace_;
  std::optional<SteadyClock::time_point> status_differs_since_;
  std::optional<SteadyClock::time_point> no_plan_since_;

  Retries reading_;
  Retries writing_;
  std::string refused_version_;
  SteadyClock::time_point retry_at_;
  std::optional<model::Finding> no_plan_;
  std::optional<model::Finding> ledger_fault_;
  std::optional<model::Finding> left_out_;
  std::vector<model::Finding> published_;
};

}  // namespace

std::unique_ptr<Source> make_rancher_source(const rancher::StockConfig& config, const node::Paths& paths,
                                            bool shows_cause) {
  return std::make_unique<RancherSource>(config, paths, shows_cause);
}

}  // namespace drover::sources
