#include "progress/spool.hpp"

#include <csignal>
#include <sys/resource.h>

#include "progress/stored.hpp"
#include "progress/tracker.hpp"
#include "support/property.hpp"
#include "support/testing.hpp"

namespace drover::progress {
namespace {

using testing::must;
using testing::TempDir;

model::Event add(Spool& spool, bool expendable, std::size_t size = 10) {
  const std::string filler(size, 'x');
  model::Event event{.time = wall_time(), .node = "w1", .body = model::StageChange{model::Stage::ready, filler}};
  if (expendable) event.body = model::OutputLine{"install", "stdout", filler};
  spool.append(event);
  return event;
}

std::vector<model::Event> everything_after(const Spool& spool, std::uint64_t seq) {
  std::vector<model::Event> all;
  for (auto some = spool.read_after(seq); !some.empty(); some = spool.read_after(all.back().seq)) {
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

// Each number after `seq` is there exactly once, as an event or inside a gap.
bool covers_all_after(const Spool& spool, std::uint64_t seq) {
  for (const auto& event : everything_after(spool, seq)) {
    const auto* gap = std::get_if<model::Gap>(&event.body);
    if ((gap != nullptr ? gap->from : event.seq) != seq + 1 || (gap != nullptr && gap->to != event.seq)) return false;
    seq = event.seq;
  }
  return seq == spool.last_seq();
}

std::size_t count_of(const Spool& spool, std::string_view type) {
  return static_cast<std::size_t>(std::ranges::count(everything_after(spool, 0), type, &model::Event::type));
}

// While it lives no file can grow, as on a full disk.
class NoRoom {
 public:
  NoRoom() {
    std::signal(SIGXFSZ, SIG_IGN);
    ::getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit none{0, before_.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &none);
  }
  ~NoRoom() { ::setrlimit(RLIMIT_FSIZE, &before_); }

 private:
  rlimit before_{};
};

TEST_CASE("events keep their epoch, numbers and order through a restart") {
  const TempDir dir;
  std::vector<model::Event> added;
  for (int run = 0; run < 3; ++run) {
    Spool spool(dir.path());
    spool.skip_unstored_numbers();
    for (int index = 0; index < 100; ++index) added.push_back(add(spool, index % 3 == 0, 2000));
  }
  CHECK(added.back().seq == 300);
  CHECK(everything_after(Spool(dir.path()), 0) == added);
  CHECK(everything_after(Spool(dir.path()), 298) == std::vector(added.begin() + 298, added.end()));
}

TEST_CASE("a full spool sheds output first, and gaps cover what is gone") {
  const TempDir dir;
  Spool spool(dir.path(), 512 * limits::kib);
  for (int index = 0; index < 1000; ++index) add(spool, index % 10 != 0, 1500);
  CHECK(count_of(spool, "stage") == 100);
  CHECK(count_of(spool, "output") < 300);
  CHECK(covers_all_after(spool, 0));

  std::size_t bytes = 0;
  for (const auto& file : must(list_directory(dir.path()))) bytes += std::filesystem::file_size(file);
  CHECK(bytes <= 513 * limits::kib);
}

TEST_CASE("a line that a crash cut short is dropped, and the next event is whole") {
  const TempDir dir;
  Spool before(dir.path());
  add(before, false);
  add(before, false);
  const auto file = dir / "0000000000000001.events";
  std::filesystem::resize_file(file, std::filesystem::file_size(file) - 20);
  Spool after(dir.path());
  CHECK(add(after, false).seq == 2);
  CHECK(count_of(Spool(dir.path()), "stage") == 2);
}

TEST_CASE("a spool whose header is damaged keeps its epoch and its events") {
  const TempDir dir;
  Spool before(dir.path());
  std::vector added{add(before, false)};
  dir.write("spool.json", "junk");
  Spool after(dir.path());
  added.push_back(add(after, true));
  CHECK(everything_after(Spool(dir.path()), 0) == added);
  CHECK(must(read_file(dir / "spool.json")) == testing::Has{before.epoch()});
}

TEST_CASE("an altered event becomes a gap, and hides no other") {
  const TempDir dir;
  Spool before(dir.path());
  for (int index = 0; index < 5; ++index) add(before, false);
  const auto file = dir / "0000000000000001.events";
  must(write_file(file, text::replace_all(must(read_file(file)), R"("seq":2)", R"("seq":6)")));
  const Spool after(dir.path());
  CHECK(after.last_seq() == 5);
  CHECK(count_of(after, "stage") == 4);
  CHECK(covers_all_after(after, 0));
}

TEST_CASE("a new epoch keeps the events of this run") {
  const TempDir dir;
  Spool before(dir.path());
  add(before, false);
  Spool after(dir.path());
  auto own = add(after, true);
  after.start_over();
  CHECK(after.epoch() != before.epoch());
  own.epoch = after.epoch();
  own.seq = 1;
  CHECK(everything_after(Spool(dir.path()), 0) == std::vector{own});
}

TEST_CASE("a spool of a later release starts a new epoch") {
  const TempDir dir;
  Spool before(dir.path());
  add(before, false);
  dir.write("spool.json", json::dump({{"version", 2}, {"epoch", before.epoch()}}));
  Spool after(dir.path());
  const auto event = add(after, true);
  CHECK(event.epoch != before.epoch());
  CHECK(everything_after(Spool(dir.path()), 0) == std::vector{event});
}

TEST_CASE("on a full disk events wait in memory, and are stored once there is room") {
  const TempDir dir;
  Spool spool(dir.path());
  std::vector added{add(spool, false)};
  {
    const NoRoom no_room;
    for (int index = 0; index < 50; ++index) added.push_back(add(spool, index % 2 == 0, 2000));
  }
  CHECK(spool.fault().has_value());
  CHECK(everything_after(spool, 0) == added);
  spool.recover();
  CHECK_FALSE(spool.fault().has_value());
  Spool reopened(dir.path());
  reopened.skip_unstored_numbers();
  CHECK(everything_after(reopened, 0) == added);
}

TEST_CASE("memory for a full disk is bounded, and numbers that died in it are not given out again") {
  const TempDir dir;
  Spool spool(dir.path());
  add(spool, false);
  {
    const NoRoom no_room;
    for (int index = 0; index < 1000; ++index) add(spool, index % 100 != 0, 4000);
  }
  CHECK(count_of(spool, "stage") == 11);
  CHECK(count_of(spool, "output") < 270);
  CHECK(covers_all_after(spool, 0));

  Spool reopened(dir.path());
  reopened.skip_unstored_numbers();
  CHECK(add(reopened, false).seq > spool.last_seq());
  CHECK(covers_all_after(reopened, spool.last_seq()));
}

TEST_CASE("through any appends, restarts and shedding, every number is accounted for once") {
  testing::check_property(15, [] {
    const TempDir dir;
    std::optional<Spool> spool(std::in_place, dir.path(), 384 * limits::kib);
    for (const int action : *rc::gen::container<std::vector<int>>(60, rc::gen::resize(100, rc::gen::inRange(0, 8)))) {
      if (action == 0) spool.emplace(dir.path(), 384 * limits::kib);
      add(*spool, action % 2 == 0, static_cast<std::size_t>(action) * 6000);
    }
    RC_ASSERT(spool->last_seq() == 60U);
    RC_ASSERT(covers_all_after(*spool, testing::any_below(61)));
  });
}

TEST_CASE("a number that is out of place, in a line or a file's name, hides no other event") {
  for (const auto& [name, seq] : {std::pair<std::string, std::uint64_t>{"0000000000000001.events", 900},
                                  {"0000000000000002.events", 9'223'372'036'854'775'807},
                                  {"9223372036854775807.output", 1}}) {
    CAPTURE(name);
    const TempDir dir;
    Spool first(dir.path());
    std::vector added{add(first, false, 128 * limits::kib), add(first, false)};
    auto stray = added.back();
    stray.seq = seq;
    dir.write(name, read_file(dir / name).value_or("") + json::dump(json::encode(stray)) + "\n");
    Spool second(dir.path());
    added.push_back(add(second, false));
    CHECK(added.back().seq == 3);
    CHECK((everything_after(Spool(dir.path()), 0) == added));
  }
}

TEST_CASE("the tracker makes events only of changes, and goes on from them after a restart") {
  const TempDir dir;
  log::start("drover", log::Target::standard_error, "error");
  const auto first = model::make_finding(faults::net::dns, "one");
  const auto second = model::make_finding(faults::net::refused, "two");
  const auto tell = [&](Tracker& tracker) {
    tracker.set_stage({model::Stage::starting}, "9f2c");
    tracker.set_probe({"etcd", false, "refused"});
    tracker.set_findings({first});
  };
  Tracker before(dir.path(), "w1");
  tell(before);
  tell(before);
  CHECK(before.spool().last_seq() == 3);

  Tracker after(dir.path(), "w1");
  CHECK(after.state() == before.state());
  tell(after);
  CHECK(after.spool().last_seq() == 3);

  after.set_findings({second, first});
  CHECK(after.state().root_cause()->id() == "net.refused");
  CHECK(read_last_state(dir.path()) == after.state());
  after.set_findings({});
  CHECK(count_of(after.spool(), "resolved") == 2);
}

TEST_CASE("a plan that restarted nothing says so while its probes are checked, and not in a later relapse") {
  for (const auto start : {model::StepStatus::skipped, model::StepStatus::done}) {
    const TempDir dir;
    Tracker tracker(dir.path(), "w1");
    tracker.set_stage({model::Stage::applying}, "9f2c");
    tracker.emit(model::StepChange{model::Step::start, "rke2-agent.service", start});
    for (int round = 0; round < 2; ++round) tracker.set_stage({model::Stage::starting}, "9f2c");
    CHECK(count_of(tracker.spool(), "stage") == 2);
    CHECK(tracker.state().detail.starts_with("nothing was restarted") == (start == model::StepStatus::skipped));
    for (const auto stage : {model::Stage::ready, model::Stage::starting}) tracker.set_stage({stage}, "9f2c");
    CHECK(tracker.state().detail.empty());
  }
}

}  // namespace
}  // namespace drover::progress
