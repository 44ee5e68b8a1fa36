#include "hub/hub.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "hub/ops/reconciler.hpp"
#include "hub/store/event_log.hpp"
#include "net/certificates.hpp"
#include "quiet_hub.hpp"
#include "support/testing.hpp"

namespace drover::hub {
namespace {

using testing::error_of;
using testing::Has;
using testing::must;

TEST_CASE_FIXTURE(QuietHub, "a round renders only the plans whose inputs have changed") {
  two_servers();
  const auto worker = add("w1", {.worker = true});
  come_up(worker);
  hub.fleet.set_paused(true);
  apply("machineGlobalConfig: {kubelet-arg: [max-pods=50]}");
  reconciler.round();
  const auto rendered = must(worker->desired.plan);
  CHECK(rendered != worker->stored.given);
  add("w2", {.worker = true});
  CHECK(must(worker->desired.plan) == rendered);
}

TEST_CASE_FIXTURE(QuietHub, "a node whose server is lost before it has joined is restarted towards another") {
  const auto servers = two_servers();
  const auto joined = add("w1", {.worker = true});
  come_up(joined);
  const auto joining = add("w2", {.worker = true});
  const auto stamp = joining->stored.given->restart_stamp;
  hub.fleet.update(*servers[0], [](Node& changed) { changed.observed.link.reset(); });
  reconciler.round();
  CHECK(joining->stored.join_url == "https://s1:9345");

  reconciler.round(Reconciler::Clock::now() + 1min);
  CHECK(joining->stored.join_url == "https://s2:9345");
  CHECK(joining->stored.given->restart_stamp != stamp);
  CHECK(joined->stored.join_url == "https://s1:9345");
  const auto delivery = joining->stored.delivery;
  come_up(joining);
  CHECK(joining->stored.delivery == delivery);
}

TEST_CASE_FIXTURE(QuietHub, "a server keeps a server's address when the other is removed") {
  const auto servers = two_servers();
  hub.fleet.remove(servers[0]);
  reconciler.round();
  CHECK(servers[1]->stored.join_url == "https://s1:9345");
}

TEST_CASE_FIXTURE(QuietHub, "every field of a node is there after a restart") {
  const auto node = two_servers()[1];
  hub.fleet.update(*node, [](Node& changed) {
    changed.stored.wiped = changed.stored.revoked = true;
    changed.stored.rejoins = 2;
  });
  must(hub.store.flush_now());
  Hub again;
  must(again.load(folder / "hub.db"));
  const auto loaded = must(again.fleet.find("s2"));
  CHECK(loaded->stored.given->own == node->stored.given->own);
  auto stored = loaded->stored;
  stored.given = node->stored.given;
  CHECK(stored == node->stored);
}

Task<> write_through_a_fault(Store& store, Database& other) {
  must(other.run_script("CREATE TRIGGER fault BEFORE INSERT ON epochs BEGIN SELECT RAISE(ABORT, 'no room'); END"));
  append_event(store, "n", {.epoch = "e", .seq = 1}, wall_time());
  const auto failed = co_await store.commit();
  CHECK(error_of(failed).message == Has{"no room"});
  CHECK(must(other.query({"SELECT * FROM events"})).empty());

  append_event(store, "n", {.epoch = "e", .seq = 2}, wall_time());
  must(other.run_script("DROP TRIGGER fault"));
  must(co_await store.commit());
  co_await store.until_committed();
  CHECK(must(other.query({"SELECT * FROM events"})).size() == 2);
}

TEST_CASE_FIXTURE(QuietHub, "a batch that cannot be committed is reported, kept whole and tried again") {
  const auto other = must(Database::open(folder / "hub.db"));
  run_to_end(race(hub.store.run(), write_through_a_fault(hub.store, *other)));
  CHECK(must(run_to_end(last_committed_seq(hub.store, "n", "e"))) == 2);
}

TEST_CASE("a file that is no database is refused, and left as it is") {
  const testing::TempDir folder;
  const std::string content(5000, 'x');
  Store store;
  CHECK(error_of(store.open(folder.write("hub.db", content))).remedy == Has{"backup"});
  CHECK(must(read_file(folder / "hub.db")) == content);
}

TEST_CASE_FIXTURE(QuietHub, "a watcher that lags gets each node's latest state") {
  const auto node = add("w1", {.worker = true});
  NodeFeed::Watcher watcher(hub.feed);
  for (int change = 1; change <= 2000; ++change) {
    hub.fleet.update(*node, [&](Node& changed) { changed.stored.version = std::to_string(change); });
  }
  const auto changes = run_to_end(watcher.next(1s));
  CHECK(changes.size() < 1000);
  CHECK(changes.front().version == "1");
  CHECK(changes.back().version == "2000");
}

TEST_CASE_FIXTURE(QuietHub, "a renewed certificate keeps the CA, the key and the names of earlier URLs") {
  const auto first = must(establish_identity(hub.store, must(net::parse_url("https://old.test")), {}));
  const auto second = must(establish_identity(hub.store, must(net::parse_url("https://[fd00::1]:8443/")), {}));
  CHECK(second.chain != first.chain);
  CHECK(second.ca == first.ca);
  CHECK(second.key_pin == first.key_pin);
  CHECK(second.base_url() == "https://[fd00::1]:8443");
  const auto certificate = must(net::read_certificates(second.chain)).front();
  CHECK(std::ranges::count(certificate.names, "old.test") == 1);
  CHECK(std::ranges::count(certificate.names, "fd00::1") == 1);
  CHECK(certificate.not_before < wall_time() - 24h);
}

TEST_CASE("only release files are served from the artifacts folder") {
  CHECK(artifact_path("/a", "k3s") == Path("/a/k3s"));
  CHECK(artifact_path("/a", "v1.34.3%2Brke2r1/sha256sum-amd64.txt") == Path("/a/v1.34.3+rke2r1/sha256sum-amd64.txt"));
  for (const char* other :
       {"", "rke2.yaml", "../k3s", "%2e%2e/k3s", "/k3s", "a/k3s", "sha256sum-/../../k3s", "sha256sum-%00"}) {
    CHECK_MESSAGE(!artifact_path("/a", other), std::string(other));
  }
}

}  // namespace
}  // namespace drover::hub
