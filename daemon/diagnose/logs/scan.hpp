// What was found in logs, as a plain value. Whatever has the shape of a secret is removed from it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/code.hpp"
#include "base/json.hpp"
#include "base/time.hpp"

namespace drover::diagnose {

// The programs that a line can come from.
namespace component {
inline constexpr const char* runtime = "runtime";  // RKE2 or K3s itself
inline constexpr const char* kubelet = "kubelet";
inline constexpr const char* containerd = "containerd";
inline constexpr const char* etcd = "etcd";
inline constexpr const char* agent = "agent";  // the stock agent and its installer
inline constexpr const char* cluster_agent = "cluster-agent";
inline constexpr const char* config = "config";  // RKE2 or K3s on its config, which a good start does not put right
inline constexpr const char* other = "other";
}  // namespace component

// How much one line says.
enum class Weight {
  hint,     // a warning at most, however often it appears
  passing,  // a healthy start prints it too, so it counts only once it has lasted
  likely,   // something is wrong, and this is the usual reason
  certain,  // the program names the reason
};

// All the lines of one source that fit one signature, since their component's last good start.
struct LogMatch {
  Code code;
  std::string subject;
  Weight weight = Weight::certain;
  std::string source;
  std::string component;
  std::string summary;
  std::string remedy;  // only in a bundle of release 0.1.0
  std::string line;    // the latest, without its time and pid, so that it stays the same while the fault does
  // What the signature captured. Where they apply: "flag" (without dashes), "value", "label", "key", "port", "address",
  // "host", "path", "image", "node", "module", "probe".
  std::map<std::string, std::string> details;
  std::uint64_t count = 0;
  TimePoint first;       // unset where the lines have no time
  TimePoint last;        // likewise
  Duration patience{};   // a silence longer than this means that it is over; it follows from how often the line came
  bool fatal = false;    // the program ended with this line
  bool stale = false;    // the source went on for longer than that without repeating it
  bool excused = false;  // a pull or an import accounts for most of the wait

  // Empty where it was not captured.
  std::string detail(const std::string& name) const;
  bool operator==(const LogMatch&) const = default;
};

// A component's last fatal line since its last good start or, with none, its last error.
struct LastError {
  std::string source;
  std::string component;
  std::string line;
  TimePoint time;
  bool fatal = false;
  std::vector<std::string> circumstances;  // of an exit: the run's last errors, and the kernel's line near it
  bool operator==(const LastError&) const = default;
};

// The latest of the errors that differ only in their numbers, and that nothing accounts for.
struct UnexplainedError {
  std::string source;
  std::string line;
  std::uint64_t count = 0;
  TimePoint last;
  bool operator==(const UnexplainedError&) const = default;
};

// A first start waits for the CNI, and complains all the while.
inline constexpr Duration lasting_time = 5min;
// Whether lines that a healthy start prints too have gone on for longer than a start does.
bool has_lasted(std::uint64_t count, TimePoint first, TimePoint last);
// A line's message as it is shown: on one line, not too long, and without what has the shape of a secret.
std::string as_evidence(std::string_view message);

struct ScannedSource {
  std::string name;
  std::uint64_t lines = 0;  // of text; 0 means that nothing could be checked
  // What was not read, and why: binary data, or lines that were too long. For the list of what is unchecked.
  std::vector<std::string> problems;
  std::uint64_t understood = 0;    // lines in the form of a log of the node's programs
  std::uint64_t errors = 0;        // of those
  std::uint64_t known_errors = 0;  // of those: a known fault, or what healthy nodes print too
  std::string runtime;             // "rke2" or "k3s", where the lines show it
  std::string unit;                // likewise
  bool started_well = false;       // it shows a program getting through its start
  bool starting = false;           // it ends in a start of the runtime
  TimePoint pulls_end;             // when the last pull or import ended, or by when the one under way should
  Duration span{};                 // from its oldest line to its newest
  bool operator==(const ScannedSource&) const = default;
};

struct LogScan {
  std::vector<ScannedSource> sources;
  std::vector<LogMatch> matches;  // of each source, the latest last
  std::vector<LastError> last_errors;
  std::vector<UnexplainedError> unexplained;  // of each source, the latest last

  void add(LogScan other);
  // Drops what was last seen before `time`, such as the start of a unit that is now active. Lines with no time stay.
  void forget_before(TimePoint time);

  // The latest of that code or component, if any.
  const LogMatch* match(const Code& code) const;
  const LastError* last_error(std::string_view component) const;
  bool operator==(const LogScan&) const = default;
};

json::Object to_json(const LogScan& scan);
LogScan log_scan_from_json(const json::Object& object);

}  // namespace drover::diagnose
