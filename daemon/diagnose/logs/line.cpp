#include "diagnose/logs/line.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/json.hpp"
#include "base/text.hpp"

namespace drover::diagnose {
namespace {

constexpr auto nowhere = std::string_view::npos;

void skip_any(std::string_view& rest, std::string_view characters) {
  rest.remove_prefix(std::min(rest.find_first_not_of(characters), rest.size()));
}

bool skip_prefix(std::string_view& rest, std::string_view prefix) {
  if (!rest.starts_with(prefix)) return false;
  rest.remove_prefix(prefix.size());
  return true;
}

LogLevel level_named(std::string_view name) {
  switch (name.empty() ? 0 : name[0] | 0x20) {
    case 'f':
    case 'p':
      return LogLevel::fatal;
    case 'e':
      return LogLevel::error;
    case 'w':
      return LogLevel::warning;
    default:
      return LogLevel::info;
  }
}

std::uint32_t pid_in(std::string_view digits) {
  std::uint32_t pid = 0;
  std::from_chars(std::to_address(digits.begin()), std::to_address(digits.end()), pid);
  return pid;
}

// What programs and systemctl print without a level.
bool reads_as_error(std::string_view message) {
  constexpr std::array starts{"Error",   "error",    "ERROR",      "Fatal",      "FATAL",      "Failed ",
                              "failed ", "Job for ", "Unable to ", "unable to ", "rpc error: "};
  return std::ranges::any_of(starts, [&](std::string_view start) { return message.starts_with(start); });
}

// The kubelet logs the reason for its exit as a plain error, and so do flannel and newer releases of RKE2 and K3s.
// People also quote such a reason without its level.
bool reads_as_exit(const LogLine& line) {
  if (line.level == LogLevel::info || line.level == LogLevel::warning) return false;
  static constexpr auto starts = std::to_array<std::string_view>({"Shutdown request received: ",
                                                                  "fatal error: ",
                                                                  "panic: ",
                                                                  "command failed\"",
                                                                  "Failed to start ContainerManager",
                                                                  "Failed to run kubelet",
                                                                  "failed to run Kubelet",
                                                                  "Failed to start cAdvisor",
                                                                  "Failed to register CRI auth",
                                                                  "Error running ProxyServer",
                                                                  "Error starting controllers",
                                                                  "kube-proxy exited: ",
                                                                  "apiserver exited: ",
                                                                  "controller-manager exited: ",
                                                                  "scheduler exited: ",
                                                                  "flannel exited: ",
                                                                  "kubelet exited: ",
                                                                  "starting kubernetes: ",
                                                                  "preparing server: ",
                                                                  "failed to bootstrap cluster data",
                                                                  "Failed to reconcile with temporary etcd",
                                                                  "Failed to initialize internal modules",
                                                                  "Failed to listen and serve",
                                                                  "Failed to start networking",
                                                                  "etcd cluster join failed",
                                                                  "Failed to create SubnetManager",
                                                                  "Error registering network",
                                                                  "Failed to find any valid interface",
                                                                  "Failed to find interface to use",
                                                                  "SIGSEGV: ",
                                                                  "SIGABRT: ",
                                                                  "SIGBUS: ",
                                                                  "SIGILL: "});
  auto message = line.message;
  skip_prefix(message, "msg=");
  skip_prefix(message, "\"");
  skip_prefix(message, "Error: ");
  return std::ranges::any_of(starts, [&](std::string_view start) { return message.starts_with(start); });
}

// "host tag[pid]: ", where the host or the pid may be missing.
bool take_syslog_tag(LogLine& line, bool needs_pid) {
  const auto head = line.message.substr(0, 160);
  const auto colon = head.find(": ");
  if (colon == nowhere || colon == 0) return false;
  const auto words = head.substr(0, colon);
  const bool has_pid = words.size() > 3 && words.back() == ']' && std::isdigit(words[words.size() - 2] & 0x7f) != 0;
  const auto spaces = std::ranges::count(words, ' ');
  if (words.find_first_of("=\"{") != nowhere || (has_pid ? spaces > 8 : needs_pid || spaces != 1)) return false;
  auto tag = words.substr(words.rfind(' ') + 1);
  tag = tag.substr(0, tag.find('['));
  // Without a pid, the start of a sentence looks the same.
  const auto is_ours = [&](std::string_view name) { return tag.starts_with(name); };
  constexpr std::array pidless{"kernel", "systemd", "rke2", "k3s", "rancher", "kubelet", "containerd", "audit", "sh"};
  if (tag.empty() || (!has_pid && std::ranges::none_of(pidless, is_ours))) return false;
  if (line.tag.empty()) line.tag = tag;
  if (has_pid) line.pid = pid_in(words.substr(words.rfind('[') + 1));
  if (spaces == 1) line.host = words.substr(0, words.find(' '));
  line.message.remove_prefix(colon + 2);
  return true;
}

// "FATA[0000] ", "[ERROR] ", "ERROR: "
bool take_level_word(LogLine& line) {
  auto& rest = line.message;
  const auto close = rest.substr(0, 48).find(']');
  for (const std::string_view word : {"INFO", "WARN", "ERRO", "FATA", "DEBU", "PANI"}) {
    const bool logrus = rest.starts_with(word) && rest.substr(4).starts_with('[') && close != nowhere;
    const bool bracketed = rest.starts_with('[') && rest.substr(1).starts_with(word) && close <= 8;
    if (!logrus && !bracketed) continue;
    line.level = level_named(word);
    line.style = logrus ? LogStyle::logrus : LogStyle::script;
    rest.remove_prefix(close + 1);
    return true;
  }
  return false;
}

// The stock agent logs each line of an instruction's output as "[<checksum>_<n>:stderr]: line".
bool take_instruction_prefix(LogLine& line) {
  if (!line.message.starts_with('[')) return false;
  const auto close = line.message.substr(0, 120).find("]: ");
  const auto name = line.message.substr(0, close);
  if (close == nowhere || !(name.ends_with("stderr") || name.ends_with("stdout"))) return false;
  line.message.remove_prefix(close + 3);
  line.style = LogStyle::script;
  if (line.tag.empty()) line.tag = "rancher-system-agent";
  return true;
}

// grep and Terraform put words and a colon before a "Mar 02 08:00:01 ".
bool skip_to_syslog_stamp(LogLine& line) {
  const auto head = line.message.substr(0, 120);
  for (auto at = head.find(':', 10); at != nowhere && at + 6 < head.size(); at = head.find(':', at + 1)) {
    const auto stamp = head.substr(at - 9);
    if (stamp[3] != ' ' || stamp[6] != ' ' || stamp[12] != ':' || stamp[15] != ' ') continue;
    const auto before = text::trim(head.substr(0, at - 9));
    if (!before.ends_with(':') && !before.ends_with('|')) return false;
    line.message.remove_prefix(at - 9);
    return true;
  }
  return false;
}

// Docker Compose, kubectl --prefix, log viewers and people put words of their own before a line.
bool skip_unknown_prefix(LogLine& line) {
  const auto head = line.message.substr(0, 120);
  auto start = std::min(
      {head.find("time=\""), head.find("level="), head.find("FATA["), head.find(R"({"level":")"), head.find("ERRO[")});
  if (const auto colon = head.find(".go:"); colon != nowhere) {
    for (std::size_t at = 1; at + 14 < colon && at < start; ++at) {
      const bool is_klog = head[at + 5] == ' ' && head[at + 8] == ':' && head[at + 11] == ':' && head[at + 14] == '.';
      if (is_klog && std::string_view("IWEF").find(head[at]) != nowhere) start = at;
    }
  }
  if (start == 0 || start == nowhere || line.message.starts_with('+') || line.message.starts_with('{')) return false;
  line.message.remove_prefix(start);
  return true;
}

// journalctl gives a message with control characters as a list of bytes.
std::string journal_message(const json::Object& entry) {
  auto message = json::string_at(entry, "MESSAGE");
  for (const auto& byte : json::array_at(entry, "MESSAGE")) {
    if (byte.is_int64()) message += static_cast<char>(byte.get_int64());
  }
  return message;
}

// The character that the escape at the start of `rest` stands for, taking it off. Backslashes pile up with nesting.
char take_escape(std::string_view& rest) {
  skip_any(rest, "\\");
  constexpr std::array<std::pair<std::string_view, char>, 7> escapes{
      {{"\"", '"'}, {"n", '\n'}, {"t", ' '}, {"r", ' '}, {"u003c", '<'}, {"u003e", '>'}, {"u0026", '&'}}};
  for (const auto& [spelling, character] : escapes) {
    if (skip_prefix(rest, spelling)) return character;
  }
  return '\\';
}

}  // namespace

std::string_view LineParser::without_colour(std::string_view raw) {
  // rsyslog writes the escape character as #033, and a paste may lose it altogether.
  if (raw.find('\x1b') == nowhere && raw.find("[0m") == nowhere) return raw;
  std::string kept;
  while (!raw.empty()) {
    auto code = raw;
    const bool escaped =
        skip_prefix(code, "\x1b") || skip_prefix(code, "#033") || skip_prefix(code, "\\x1b") || skip_prefix(code, "^[");
    const auto end = code.starts_with('[') ? code.substr(0, 24).find_first_not_of("0123456789;", 1) : nowhere;
    if (end != nowhere && (escaped || (end > 1 && code[end] == 'm'))) {
      raw = code.substr(end + 1);
    } else {
      kept += raw.front();
      raw.remove_prefix(1);
    }
  }
  uncoloured_ = std::move(kept);
  return uncoloured_;
}

// journalctl -o json, and Docker's log files.
std::string_view LineParser::open_envelope(std::string_view object, LogLine& line) {
  const bool docker = object.starts_with(R"({"log":)");
  const auto message_at = docker ? 0 : object.find(R"("MESSAGE")");
  if (message_at == nowhere) return object;
  const auto entry = json::parse_object(object);
  if (!entry) {  // cut short
    if (docker) return object.substr(std::min<std::size_t>(8, object.size()));
    object.remove_prefix(message_at + 9);
    skip_any(object, " :\"");
    unwrapped_ = unescaped(object);
    return unwrapped_;
  }
  unwrapped_ = docker ? json::string_at(*entry, "log") : journal_message(*entry);
  tag_ = json::string_at(*entry, entry->contains("SYSLOG_IDENTIFIER") ? "SYSLOG_IDENTIFIER" : "_SYSTEMD_UNIT");
  line.tag = tag_;
  line.pid = pid_in(json::string_at(*entry, "_PID"));
  if (const auto microseconds = text::parse_integer(json::string_at(*entry, "__REALTIME_TIMESTAMP"))) {
    line.time = TimePoint(Duration(*microseconds / 1000));
    line.zoned = true;
  }
  return without_colour(unwrapped_);
}

bool LineParser::take_stamp(LogLine& line) const {
  const auto stamp = read_stamp(line.message, calendar_);
  if (!stamp) return false;
  if (line.time == TimePoint()) {
    line.time = stamp->time;
    line.zoned = stamp->zoned;
  }
  auto& rest = line.message;
  rest = stamp->rest;
  skip_any(rest, "\" ");
  if (stamp->klog_level != 0) {
    line.style = LogStyle::klog;
    line.level = level_named({&stamp->klog_level, 1});
    if (const auto close = rest.substr(0, 100).find("] "); close != nowhere) rest.remove_prefix(close + 2);
  } else if (rest.size() >= 8 && (rest.starts_with("stdout ") || rest.starts_with("stderr "))) {
    line.in_pod = true;
    rest.remove_prefix(8);  // a pod log's stream, and F or P
  } else if (line.tag.empty()) {
    take_syslog_tag(line, false);
  }
  return true;
}

bool LineParser::take_logrus(LogLine& line) const {
  auto& rest = line.message;
  if (skip_prefix(rest, "time=")) {
    skip_any(rest, "\\\"");
    take_stamp(line);
    skip_any(rest, "\\\" ");
    return true;
  }
  if (!skip_prefix(rest, "level=")) return false;
  line.level = level_named(rest);
  line.style = LogStyle::logrus;
  if (const auto at = rest.substr(0, 16).find(" msg="); at != nowhere) rest.remove_prefix(at + 5);
  skip_any(rest, "\\");
  // The quotes go only where the message is all that is left; with fields after it they tell the two apart.
  if (rest.ends_with('"') && rest.find("\" error=") == nowhere && skip_prefix(rest, "\"") && !rest.empty()) {
    rest.remove_suffix(1);
  }
  return true;
}

void LineParser::read_json(LogLine& line) const {
  auto rest = line.message;
  // Kubernetes' programs, with logging-format=json. Only what is no error has a verbosity.
  if (const auto at = rest.starts_with(R"({"ts":)") ? rest.find(R"("msg":)") : nowhere; at != nowhere) {
    line.level = text::contains(rest, R"("v":)") ? LogLevel::info : LogLevel::error;
    line.style = LogStyle::klog;
    line.message = rest.substr(at + 6);
  }
  if (!skip_prefix(rest, R"({"level":")")) return;
  line.level = level_named(rest);
  line.style = LogStyle::etcd;
  if (const auto at = rest.substr(0, 20).find(R"("ts":")"); at != nowhere) {
    LogLine timed = line;
    timed.message = rest.substr(at + 6);
    take_stamp(timed);
    line.time = timed.time;
    line.zoned = timed.zoned;
  }
  if (const auto at = rest.find(R"("msg":)"); at != nowhere) line.message = rest.substr(at + 6);
  // etcd exits after this warning.
  if (line.message.starts_with(R"("failed to verify flags")")) line.level = LogLevel::fatal;
}

LogLine LineParser::parse(std::string_view raw) {
  LogLine line;
  auto& rest = line.message;
  rest = without_colour(raw);
  skip_prefix(rest, "\xef\xbb\xbf");
  skip_any(rest, "> \t`|\x1e");
  if (rest.starts_with('{')) rest = open_envelope(rest, line);
  rest = rest.substr(0, rest.find_last_not_of(" \t\r\n`") + 1);

  constexpr int deepest_nesting = 8;
  for (int depth = 0; depth < deepest_nesting; ++depth) {
    skip_any(rest, " \t");
    const bool is_inner = line.style != LogStyle::bare;
    const bool taken = take_stamp(line) || take_logrus(line) || take_level_word(line) ||
                       take_instruction_prefix(line) ||
                       (!is_inner && line.tag.empty() &&
                        (skip_to_syslog_stamp(line) || take_syslog_tag(line, true) || skip_unknown_prefix(line)));
    if (!taken || line.style == LogStyle::klog) break;
  }
  read_json(line);

  const auto after_pluses = rest.find_first_not_of('+');
  line.echo = after_pluses != 0 && after_pluses != nowhere && rest[after_pluses] == ' ';
  if (line.level == LogLevel::unknown && reads_as_error(rest)) line.level = LogLevel::error;
  if (reads_as_exit(line)) line.level = LogLevel::fatal;
  return line;
}

std::string unescaped(std::string_view message) {
  std::string result;
  while (!message.empty()) {
    const auto slash = std::min(message.find('\\'), message.size());
    result += message.substr(0, slash);
    message.remove_prefix(slash);
    if (!message.empty()) result += take_escape(message);
  }
  return result;
}

void make_plain(std::string_view message, std::string& plain) {
  plain.resize(message.size());
  char* out = plain.data();
  char before = ' ';
  while (!message.empty()) {
    char next = message.front();
    if (next == '\\') {
      next = take_escape(message);
    } else {
      message.remove_prefix(1);
    }
    if (next == '\n' || next == '\t' || next == '\r') next = ' ';
    if (next == '"' || next == '\'' || next == '`' || next == '\\' || (next == ' ' && before == ' ')) continue;
    *out++ = before = next;
  }
  plain.resize(static_cast<std::size_t>(out - plain.data()));
}

}  // namespace drover::diagnose
