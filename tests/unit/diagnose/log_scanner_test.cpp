// The forms that a log comes in, bad input, and which evidence still counts.
#include <random>

#include <fmt/format.h>

#include "log_testing.hpp"

namespace drover::diagnose {
namespace {

const std::string bad_flag_line = R"("command failed" err="failed to parse kubelet flag: unknown flag: --fast")";

// A line of RKE2's, some seconds after 08:00.
std::string rke2_says(int second, std::string_view level, std::string_view message) {
  const auto time = parse_time("2025-03-02T08:00:00Z").value() + 1s * second;
  return fmt::format("time=\"{}\" level={} msg=\"{}\"\n", format_time(time), level, message);
}

std::string rke2_repeats(int from, int to, std::string_view message) {
  std::string lines;
  for (int second = from; second <= to; second += 5) lines += rke2_says(second, "error", message);
  return lines;
}

TEST_CASE("every form of a line gives the same message, level and time") {
  const std::string inner = R"(time="2025-03-02T08:00:01Z" level=fatal msg="open \"a\": strange")";
  const std::string in_json = json::dump(json::Value(inner));
  for (const auto& form : std::vector<std::string>{
           inner,
           inner + "\r\n",
           "\xef\xbb\xbf" + inner,
           "> > " + inner,
           "```\n`" + inner + "`\n```",
           "    " + inner,
           "rke2[70]: " + inner,
           "server_1  | " + inner,
           "3/2/2025 8:00:01 AM " + inner,
           "2025-03-02T09:00:01+0100 n1 rke2[70]: " + inner,
           "2025-03-02T07:00:01.000123-01:00 n1 rke2: " + inner,
           "Sun 2025-03-02 08:00:01 UTC n1 rke2-server.service[70]: " + inner,
           "[   12.345678] n1 rke2[70]: " + inner,
           "mars 02 09:00:01 n1 rke2[70]: " + inner,
           "2025-03-02T08:00:01.000000001Z stderr F " + inner,
           R"({"__REALTIME_TIMESTAMP":"1740902401000000","SYSLOG_IDENTIFIER":"rke2","MESSAGE":)" + in_json + "}",
           R"({"SYSLOG_IDENTIFIER":"rke2","MESSAGE":)" + in_json.substr(0, in_json.size() - 1),
           R"({"log":)" + in_json + R"(,"stream":"stderr"})",
           "2025-03-02T08:00:01Z FATA[0000] open \"a\": strange",
           "2025-03-02T08:00:01Z n1 k3s[70]: \x1b[31mFATA\x1b[0m[0003] open \"a\": strange",
           "2025-03-02T08:00:01Z n1 k3s[70]: #033[31mFATA#033[0m[0003] open \"a\": strange",
           R"({"level":"fatal","ts":"2025-03-02T08:00:01.000Z","msg":open "a": strange)",
       }) {
    CAPTURE(form);
    const auto scan = scan_of_text(form);
    REQUIRE(scan.last_errors.size() == 1);
    CHECK(scan.last_errors[0].line == R"(open "a": strange)");
    CHECK(scan.last_errors[0].fatal);
    CHECK(format_time(scan.last_errors[0].time) == "2025-03-02T08:00:01Z");
  }
}

TEST_CASE("a journal message that is a list of bytes is read") {
  json::Array bytes;
  for (const char byte : std::string("\x1b[31mFATA\x1b[0m[0000] --token is required")) bytes.emplace_back(int{byte});
  CHECK(outline_of(findings_in_text(json::dump(json::Object{{"MESSAGE", bytes}}))) == "runtime.bad-config");
}

TEST_CASE("a date without a year is the latest that is not in the future") {
  LogScanner scanner("kubelet.log", parse_time("2026-01-03T00:00:00Z").value());
  scanner.feed("E1230 12:00:00.000000 9 run.go:72] " + bad_flag_line + "\n");
  CHECK(format_time(scanner.result().matches.at(0).last).starts_with("2025-12-"));
}

TEST_CASE("a klog value over several lines is one message, in the journal too") {
  for (const std::string prefix : {"", "> ", "Mar  2 08:00:01 n1 k3s[70]: "}) {
    CAPTURE(prefix);
    const auto scan =
        scan_of_text(fmt::format("{0}E0302 08:00:01.000000 9 run.go:72] \"command failed\" err=<\n"
                                 "{0}\tfirst\n{0}\tsecond\n{0} >\n{0}third\n",
                                 prefix));
    REQUIRE(scan.last_error(component::kubelet) != nullptr);
    CHECK(scan.last_error(component::kubelet)->line == "\"command failed\" err= first second");
  }
}

TEST_CASE("the pieces in which bytes come make no difference, nor does resting") {
  const auto log = testing::must(read_file(testing::source_path("tests/data/logs/kubelet.restricted-label.log"))) +
                   rke2_says(0, "fatal", "--server is required");
  for (const std::size_t size : {1, 7, 100}) {
    LogScanner scanner("pasted.log", log_test_day());
    for (std::size_t at = 0; at < log.size(); at += size) {
      scanner.feed(std::string_view(log).substr(at, size));
      if (at > 100) scanner.rest();
    }
    scanner.finish();
    CHECK(scanner.result() == scan_of_text(log));
  }
}

TEST_CASE("a journal entry's own time and unit count") {
  LogScanner scanner("journal");
  scanner.feed_entry("level=fatal msg=strange", log_test_day(), "rke2-agent.service");
  scanner.feed_entry("level=fatal msg=\"write /a: no space left on device\"", log_test_day(), "backup.service");
  scanner.feed_entry("Evidence: " + bad_flag_line, log_test_day(), "drover");
  auto scan = scanner.result();
  CHECK(scan.matches.empty());
  CHECK(scan.last_errors == std::vector<LastError>{{"journal", component::runtime, "strange", log_test_day(), true}});
  scan.forget_before(log_test_day() + 1s);
  CHECK(scan.last_errors.empty());
}

TEST_CASE("binary data and huge lines are reported, and the text around them is read") {
  std::mt19937 random(1);
  std::string junk(200'000, '\0');
  for (auto& byte : junk) byte = static_cast<char>(random());

  const auto only_junk = scan_of_text(junk).sources.at(0);
  CHECK(only_junk.lines == 0);
  CHECK(only_junk.problems.at(0) == testing::Has{"binary"});
  for (const auto& [before, problem] : std::map<std::string, std::string>{
           {junk + "\n", "binary"}, {std::string(3'000'000, 'x') + "\n", "longer than"}}) {
    const auto scan = scan_of_text(before + bad_flag_line);
    CHECK(scan.match(faults::kubelet::bad_flag) != nullptr);
    CHECK(scan.sources.at(0).problems.at(0) == testing::Has{problem});
  }
  CHECK(scan_of_text(std::string(4096, '\0') + bad_flag_line).match(faults::kubelet::bad_flag) != nullptr);
}

TEST_CASE("a line may be cut anywhere") {
  for (
      const std::string_view line : {
          R"(> Mar 02 08:00:01.123 n1 rancher-system-agent[7]: time="2025-03-02T08:00:01+01:00" level=info msg="[9f_0:stderr]: [ERROR] \"x\\\" \u003c")",
          R"(2025-03-02T08:00:01.1Z stderr F {"level":"warn","ts":"2025-03-02T08:00:01.000+0100","msg":"a"})",
          R"({"log":"E0302 08:00:01.000000 9 a.go:1] a=<\n"})",
          "{\"MESSAGE\":\"\x1b[31mFATA\x1b[0m[0000] a\"}",
      }) {
    for (std::size_t cut = 0; cut < line.size(); ++cut) {
      CHECK(scan_of_text(line.substr(0, cut)).matches.empty());
      CHECK(scan_of_text(line.substr(cut)).matches.empty());
    }
  }
}

TEST_CASE("what is kept is bounded, however many different lines match") {
  std::string log;
  for (int n = 0; n < 200; ++n) log += rke2_says(n, "error", fmt::format("error while running probe (p{}): EOF", n));
  CHECK(scan_of_text(log).matches.size() == 12);
}

TEST_CASE("nothing that looks like a secret is kept, and the result survives JSON") {
  auto scan = scan_of_text(
      rke2_says(0, "fatal", R"(invalid value \"K10abc::server:hunter2-one\" for flag -x, password=hunter2-two)"));
  REQUIRE(scan.matches.size() == 1);
  const auto stored = json::dump(to_json(scan));
  CHECK_FALSE(text::contains(stored, "hunter2"));
  CHECK(log_scan_from_json(testing::must(json::parse_object(stored))) == scan);
}

TEST_CASE("a log with a garbled year survives JSON") {
  const auto line = rke2_says(0, "fatal", "strange");
  const auto scan = scan_of_text(text::replace_all(line, "2025", "0156") + line);
  REQUIRE(scan.sources.size() == 1);
  CHECK(log_scan_from_json(testing::must(json::parse_object(json::dump(to_json(scan))))) == scan);
}

TEST_CASE("which evidence counts") {
  const std::string no_server = "failed to get CA certs: EOF";
  const std::string no_cni = "cni plugin not initialized";
  const auto no_space = rke2_says(0, "error", "write /var/a: no space left on device");
  struct Case {
    const char* what;
    std::string log;
    const char* outline;
  };
  for (const auto& [what, log, outline] : std::vector<Case>{
           {"a good start ends it",
            rke2_says(0, "fatal", "--token is required") + rke2_says(9, "info", "rke2 is up and running"), ""},
           {"it counts after a good start", rke2_says(0, "info", "rke2 is up and running") + no_space,
            "host.disk-full"},
           {"another component's good start does not",
            bad_flag_line + "\n" + rke2_says(0, "info", "containerd is now running"), "kubelet.bad-flag"},
           {"an exit for a new reason replaces the old",
            rke2_says(0, "fatal", "--token is required") + rke2_says(60, "fatal", "no default routes found in x"),
            "net.no-default-route"},
           {"a retry loop that has stopped is over", rke2_repeats(0, 20, no_server) + rke2_says(200, "info", "calm"),
            "(runtime.supervisor-unreachable)"},
           {"start-up noise only warns", rke2_repeats(0, 100, no_cni), "(node.cni-not-ready)"},
           {"and is dropped once it stops", rke2_repeats(0, 300, no_cni) + rke2_says(400, "info", "calm"), ""},
           {"but blocks once it lasts", rke2_repeats(0, 300, no_cni), "node.cni-not-ready"},
           {"two short episodes are not one long one", rke2_repeats(0, 20, no_cni) + rke2_repeats(900, 920, no_cni),
            "(node.cni-not-ready)"},
           {"an old cause explains what goes on", no_space + rke2_repeats(5, 900, no_cni),
            "host.disk-full node.cni-not-ready<host.disk-full"},
           {"an unknown fatal line is shown", rke2_says(0, "fatal", "strange") + rke2_says(1, "error", "later"),
            "runtime.crash-loop"},
           {"nor does another host's",
            "Mar 02 08:00:01 w1 rke2[7]: " + no_server + "\nMar 02 08:00:02 s1 rke2[7]: rke2 is up and running",
            "runtime.supervisor-unreachable"},
           {"nor an earlier one, in a log with the newest first",
            rke2_says(9, "fatal", "--token is required") + rke2_says(8, "info", "calm") +
                rke2_says(7, "info", "rke2 is up and running"),
            "runtime.bad-config"},
           {"a kubelet's line is known after any prefix", "k3s: F0302 08:00:01.000000 9 a.go:1] strange",
            "runtime.crash-loop"},
           {"an orderly stop is none", rke2_says(0, "fatal", "context canceled"), ""},
           {"an echoed command is no error", rke2_says(0, "info", "[9f_0:stderr]: ++ grep 'no space left on device'"),
            ""},
           {"a workload's image only warns", rke2_says(0, "error", "failed to pull image shop/web:3: 401 Unauthorized"),
            "(image.unauthorized)"},
       }) {
    const std::string name = what;
    CAPTURE(name);
    CHECK(outline_of(findings_in_text(log)) == outline);
  }
}

TEST_CASE("on the host itself, start-up noise is left out and silence ends a finding") {
  const auto start = parse_time("2025-03-02T08:00:00Z").value();
  const auto log =
      rke2_repeats(0, 20, "failed to get CA certs: EOF") + rke2_repeats(0, 20, "cni plugin not initialized");
  CHECK(outline_of(findings_in_text(log, start + 30s)) == "runtime.supervisor-unreachable");
  CHECK(outline_of(findings_in_text(log, start + 5min)) == "");
}

TEST_CASE("a finding's words stay the same while its line repeats") {
  const auto line = [](int second) {
    return fmt::format("E0302 08:00:{0}.000000 {0} run.go:72] {1}\n", second, bad_flag_line);
  };
  CHECK(findings_in_text(line(10)) == findings_in_text(line(10) + line(15) + line(20)));
}

}  // namespace
}  // namespace drover::diagnose
