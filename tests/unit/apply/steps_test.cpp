#include <fcntl.h>

#include "agent/plans/history.hpp"
#include "agent/plans/install.hpp"
#include "agent/plans/instruction.hpp"
#include "agent/plans/interlock.hpp"
#include "agent/plans/output.hpp"
#include "agent/plans/periodic.hpp"
#include "agent/plans/plan_files.hpp"
#include "agent/plans/probes.hpp"
#include "host/process.hpp"
#include "net/http_server.hpp"
#include "support/testing.hpp"

namespace drover::apply {
namespace {

using testing::error_of;
using testing::Has;
using testing::must;
using testing::TempDir;
using Strings = std::vector<std::string>;

struct Collected {
  Redactor redactor;
  Strings lines;
  OutputStream stream{redactor, true, [this](std::string line) { lines.push_back(std::move(line)); }};
  OutputStream::Clock::time_point now;
};

TEST_CASE("output becomes clean lines however it is cut, and is saved as it was") {
  Collected output;
  output.redactor.add("hunter2-secret");
  const std::string written = "one\r\n\x1b[1mtwo\x1b[0m hunter2-secret\n\n\xff last";
  for (const char byte : written) output.stream.feed({&byte, 1}, output.now);
  output.stream.finish();
  CHECK(output.lines == Strings{"one", "two [redacted]", "� last"});
  CHECK(output.stream.last_lines(2) == "two [redacted]\n� last");
  CHECK(output.stream.saved() == written);
}

TEST_CASE("the lines of a private key reach no event") {
  Collected output;
  output.stream.feed("-----BEGIN EC PRIVATE KEY-----\nMHcCAQEE\n-----END EC PRIVATE KEY-----\nafter\n", output.now);
  CHECK_FALSE(text::contains(text::join(output.lines, " ") + output.stream.last_lines(10), "MHcCAQEE"));
  CHECK(output.lines.back() == "after");
}

TEST_CASE("an endless line is cut, and output past the limit is not saved in part") {
  Collected output;
  for (int piece = 0; piece < 65; ++piece) output.stream.feed(std::string(64 * limits::kib, 'x'), output.now);
  output.stream.finish();
  REQUIRE(output.lines.size() == 1);
  CHECK(output.lines[0].size() == limits::output_line_bytes);
  CHECK_FALSE(output.stream.saved());
}

TEST_CASE("a flood is left out, says so, and its last lines are still the evidence") {
  Collected output;
  for (int line = 0; line < 5000; ++line) output.stream.feed("line " + std::to_string(line) + "\n", output.now);
  CHECK(output.lines.size() == 2000);
  CHECK(output.stream.last_lines(1) == "line 4999");
  output.stream.feed("calm\n", output.now + 2s);
  CHECK(Strings(output.lines.end() - 2, output.lines.end()) ==
        Strings{"[29.3 KiB left out: it came too fast]", "calm"});
}

TEST_CASE("a child's variables keep their order, and the later of two names wins") {
  CHECK(child_environment({"PATH=/bin", "HTTP_PROXY=a", "NOTIFY_SOCKET=/x", "NO_PROXY=b"},
                          {"HTTP_PROXY=c", "PATH=/own"}, "/work/0",
                          2) == Strings{"NO_PROXY=b", "HTTP_PROXY=c", "CATTLE_AGENT_EXECUTION_PWD=/work/0",
                                        "CATTLE_AGENT_ATTEMPT_NUMBER=2", "PATH=/bin:/work/0"});
}

TEST_CASE("files are counted when they change, and only a directory entry deletes a folder's content") {
  const TempDir dir;
  const std::vector<plans::File> files{{.path = dir / "a/file", .content = "text"},
                                       {.path = dir / "b/", .mode = 0700, .directory = true},
                                       {.path = dir / "none", .remove = true}};
  CHECK(must(write_plan_files(files)) == 2);
  CHECK(must(write_plan_files(files)) == 0);
  CHECK(std::filesystem::status(dir / "b").permissions() == std::filesystem::perms::owner_all);
  CHECK(error_of(write_plan_files({{.path = dir / "a", .remove = true}})).message == Has{"Directory not empty"});
  CHECK(must(write_plan_files({{.path = dir / "a", .directory = true, .remove = true}})) == 1);
  CHECK_FALSE(path_exists(dir / "a"));
}

TEST_CASE("a probe changes its mind only at its thresholds, where the counts stop") {
  const plans::Probe probe{.success_threshold = 2, .failure_threshold = 3};
  plans::ProbeStatus status;
  std::string healthy;
  for (const char result : std::string("+-+++--+----")) {
    status = count_result(probe, status, result == '+');
    healthy += status.healthy ? 'y' : 'n';
  }
  CHECK(healthy == "nnnyyyyyyynn");
  CHECK(status == plans::ProbeStatus{false, 0, 3});
}

// The health of each result that counts, until there are `count`, from a server that passes where `answers` has a "+".
std::string health_seen(std::string answers, ProbePace pace, plans::ProbeStatus status, std::size_t count) {
  auto server = must(net::HttpServer::listen("127.0.0.1:0"));
  std::size_t asked = 0;
  const auto answer = [&](const net::ServerRequest&) -> Task<net::ServerResponse> {
    co_return net::ServerResponse{answers[asked++ % answers.size()] == '+' ? 200 : 500};
  };
  std::string seen;
  Signal enough;
  const auto note = [&](const plans::ProbeStatus& now, const std::string&) -> Task<> {
    if (seen.size() < count) seen += now.healthy ? 'y' : 'n';
    if (seen.size() == count) enough.notify();
    co_return;
  };
  const plans::Probe probe{.url = "http://127.0.0.1:" + std::to_string(server.port()), .timeout = 60s};
  const auto watch = [&]() -> Task<> { co_await race(enough.wait(), watch_probe(probe, pace, status, note)); };
  run_to_end(race(server.serve(answer), watch()));
  return seen;
}

TEST_CASE("a program that answers for a moment between its crashes does not become healthy") {
  CHECK(health_seen("+-", {1ms, 5ms}, {}, 6) == "nnnnnn");
  CHECK(health_seen("+-", {1ms, 0ms}, {}, 1) == "y");
  CHECK(health_seen("+", {1ms, 5ms}, {}, 2) == "yy");
}

TEST_CASE("proof that a program has come up ends the wait for it, and only while it answers") {
  const auto proof = [](bool given) { return [given]() -> Task<bool> { co_return given; }; };
  CHECK(health_seen("+", {1ms, 24h, proof(true)}, {}, 1) == "y");
  CHECK(health_seen("+-", {1ms, 24h, proof(false)}, {}, 4) == "nnnn");
  CHECK(health_seen("-", {1ms, 24h, proof(true)}, {}, 2) == "nn");
}

TEST_CASE("a healthy probe is tried only once a period, so its failures add up") {
  CHECK(health_seen("---+", {300ms}, {true, 1, 0}, 3) == "yyn");
}

TEST_CASE("a periodic instruction is due after its period, or after 30 s for each failure up to 180 s") {
  const plans::PeriodicInstruction periodic{.period = 600s};
  const TimePoint now(1000h);
  CHECK(time_until_due(periodic, {}, now) == 0s);
  CHECK(time_until_due(periodic, {.last_success = now - 100s}, now) == 500s);
  CHECK(time_until_due(periodic, {.last_success = now + 1h}, now) == 0s);
  CHECK(time_until_due(periodic, {.failures = 2, .last_failure = now}, now) == 60s);
  CHECK(time_until_due(periodic, {.failures = 50, .last_failure = now}, now) == 180s);
}

TEST_CASE("restart-pending holds plans back for five minutes from first sight") {
  const TempDir dir;
  Interlock interlock(dir.path());
  const std::chrono::steady_clock::time_point start;
  CHECK_FALSE(interlock.restart_pending(start));
  dir.write("restart-pending", "");
  CHECK(interlock.restart_pending(start + 1h)->code == "plan.restart-pending");
  CHECK(interlock.restart_pending(start + 1h + 299s));
  CHECK_FALSE(interlock.restart_pending(start + 1h + 300s));
  CHECK_FALSE(path_exists(dir / "restart-pending"));
}

TEST_CASE("the history keeps the newest 64 plans and no repeat of the last") {
  const TempDir dir;
  const auto start = *parse_time("2026-01-05T10:00:00Z");
  for (int number = 0; number < 140; ++number) {
    must(add_to_history(dir.path(), "{\"n\":" + std::to_string(number / 2) + "}", start + number * 1s));
  }
  const auto entries = must(list_directory(dir.path()));
  REQUIRE(entries.size() == 64);
  CHECK(entries.back().filename() == "20260105-100218-applied.plan");
  CHECK(must(read_file(entries.back())) ==
        R"({"Plan":{"n":69},"Checksum":")" + plans::checksum_of(R"({"n":69})") + "\"}");
}

Status install_release(const plans::Runtime& runtime, const Path& prefix, const Path& units) {
  return stage_release(runtime, prefix).and_then([&] { return place_release(runtime, prefix, units); });
}

TEST_CASE("under another prefix RKE2's units name that prefix and go where systemd looks") {
  const TempDir dir;
  dir.write("release/bin/rke2", "program /usr/local", 0755);
  dir.write("release/lib/systemd/system/rke2-agent.service", "ExecStart=/usr/local/bin/rke2 agent\n", 0644);
  const host::Process pack{"tar", {"czf", "../rke2.tar.gz", "bin", "lib"}, host::environment(), dir / "release"};
  REQUIRE(must(run_to_end(host::run_process(pack, [](host::Pipe, std::string_view) {}))).code == 0);

  must(install_release({"rke2", "agent", "v1", dir / "rke2.tar.gz"}, dir / "opt", dir / "units"));
  CHECK(must(read_file(dir / "units/rke2-agent.service")) == "ExecStart=" + (dir / "opt/bin/rke2 agent\n").string());
  CHECK(must(read_file(dir / "opt/bin/rke2")) == "program /usr/local");
  CHECK(must(list_directory(dir / "opt")) == std::vector<Path>{dir / "opt/bin"});

  const auto incomplete = install_release({"rke2", "server", "v1", dir / "rke2.tar.gz"}, dir / "other", dir / "units");
  CHECK(error_of(incomplete).message == Has{"it lacks lib/systemd/system/rke2-server.service"});
  CHECK_FALSE(path_exists(dir / "other/bin"));
}

TEST_CASE("a new program leaves the running one whole, and goes where the operator's link leads") {
  for (const bool linked : {false, true}) {
    CAPTURE(linked);
    const TempDir dir;
    const auto program = dir.write(linked ? "elsewhere/k3s" : "opt/bin/k3s", "old", 0755);
    must(make_directories(dir / "opt/bin"));
    if (linked) std::filesystem::create_symlink(program, dir / "opt/bin/k3s");
    const auto running = must(open_file(program, O_RDONLY));

    must(install_release({"k3s", "agent", "v1", dir.write("k3s", "new")}, dir / "opt", dir / "units"));
    CHECK(must(read_file(program)) == "new");
    CHECK(std::filesystem::status(program).permissions() == std::filesystem::perms{0755});
    CHECK(must(read_all(running.get(), program)) == "old");
    CHECK(std::filesystem::is_symlink(dir / "opt/bin/k3s") == linked);
  }
}

TEST_CASE("a release's archive neither writes nor copies anything outside its folders") {
  for (const auto& [change, refusal] : std::vector<std::pair<std::string, std::string>>{
           {"ln -s rke2 bin/alias", ""},
           {"ln -s \"$PWD/../private/key\" bin/key", "the link bin/key leads out"},
           {"ln -s ../../../private/key bin/key", "the link bin/key leads out"},
           {"rm -r bin; ln -s \"$PWD/../private\" bin", "the link bin leads out"},
           {"TAR_OPTIONS='-P --transform=s,^bin/rke2,../../private/key,'", "leads out"},
       }) {
    CAPTURE(change);
    const TempDir dir;
    for (const char* file : {"private/key", "private/rke2"}) dir.write(file, "the host's own");
    for (const char* file : {"release/bin/rke2", "release/lib/systemd/system/rke2-agent.service"})
      dir.write(file, "new");
    const host::Process pack{
        "sh", {"-aec", change + "; tar czf ../rke2.tar.gz bin lib"}, host::environment(), dir / "release"};
    REQUIRE(must(run_to_end(host::run_process(pack, [](host::Pipe, std::string_view) {}))).code == 0);

    const auto installed = install_release({"rke2", "agent", "v1", dir / "rke2.tar.gz"}, dir / "opt", dir / "units");
    CHECK(must(read_file(dir / "private/key")) == "the host's own");
    if (refusal.empty()) {
      CHECK(must(read_file(dir / "opt/bin/alias")) == "new");
    } else {
      CHECK(error_of(installed).message == Has{refusal});
      CHECK(must(list_directory(dir / "opt")).empty());
    }
  }
}

}  // namespace
}  // namespace drover::apply
