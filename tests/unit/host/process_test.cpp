#include "host/process.hpp"

#include <csignal>

#include "support/testing.hpp"

namespace drover::host {
namespace {

using testing::error_of;
using testing::must;
using testing::TempDir;

struct Captured {
  Result<ExitStatus> status;
  std::string out;
  std::string err;
};

Captured capture(const Process& process) {
  Captured captured;
  captured.status = run_to_end(run_process(process, [&](Pipe pipe, std::string_view bytes) {
    (pipe == Pipe::standard_output ? captured.out : captured.err) += bytes;
  }));
  return captured;
}

Captured shell(const std::string& script, const Path& directory = {}) {
  return capture({"sh", {"-c", script}, {"PATH=/usr/bin:/bin", "WORD=given"}, directory});
}

TEST_CASE("a child gets its directory, its variables and no input, and its streams stay apart") {
  const TempDir dir;
  const auto ran = shell("pwd; cat; echo $WORD >&2; exit 3", dir.path());
  CHECK(must(ran.status).describe() == "exit code 3");
  CHECK(ran.out == dir.path().string() + "\n");
  CHECK(ran.err == "given\n");
}

TEST_CASE("much output on both streams arrives whole") {
  const auto ran = shell("head -c 3000000 /dev/zero >&2; head -c 2000000 /dev/zero");
  CHECK(ran.err.size() == 3'000'000);
  CHECK(ran.out.size() == 2'000'000);
}

TEST_CASE("death by a signal is told apart, and SIGPIPE is not ignored in the child") {
  CHECK(must(shell("kill -9 $$").status).code == 137);
  CHECK(must(shell("kill -PIPE $$").status).signal == SIGPIPE);
}

TEST_CASE("a process left in the background holds up nothing, and can go on writing") {
  const TempDir dir;
  const auto ran =
      shell("mkfifo go done; (cat go; head -c 1000000 /dev/zero; echo $? > done) & echo first", dir.path());
  CHECK(must(ran.status).code == 0);
  CHECK(ran.out == "first\n");
  CHECK(shell("echo > go; cat done", dir.path()).out == "0\n");
}

TEST_CASE("a command that cannot start says why") {
  const TempDir dir;
  CHECK(error_of(capture({"no-such-command", {}, {"PATH=/usr/bin"}}).status).code == "plan.command-not-found");
  CHECK(error_of(capture({dir / "missing"}).status).code == "plan.command-not-found");
  CHECK(error_of(capture({dir.write("plain", "text")}).status).os_error == EACCES);
}

}  // namespace
}  // namespace drover::host
