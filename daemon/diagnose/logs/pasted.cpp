#include "diagnose/logs/pasted.hpp"

#include <algorithm>
#include <array>

#include "base/limits.hpp"
#include "base/text.hpp"

namespace drover::diagnose {
namespace {

// An export has the whole log on one line.
constexpr std::size_t longest_export = limits::plan_bytes;
constexpr std::size_t narrowest_wrap = 50;
constexpr std::size_t widest_wrap = 400;
constexpr std::size_t most_pieces = 100;

bool holds_log_text(std::string_view key) {
  constexpr std::array keys{"line", "log", "message", "msg", "stdout", "stderr", "values", "content", "body"};
  return std::ranges::find(keys, key) != keys.end();
}

bool has_open_quote(std::string_view line) {
  bool open = false;
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (line[at] == '\\') {
      ++at;
    } else if (line[at] == '"') {
      open = !open;
    }
  }
  return open;
}

// The JSON in a line of an export, as one value. Entries of the journal, Docker, etcd and klog are for the line parser.
std::string json_in(std::string_view line) {
  line = text::trim(line);
  if (const auto arrow = line.substr(0, 200).find(" => {"); arrow != std::string_view::npos)
    line.remove_prefix(arrow + 4);
  if (line.starts_with("[{")) return std::string(line);
  if (line.starts_with('{')) {
    const bool is_entry = text::contains(line.substr(0, 12), R"("level")") || line.starts_with(R"({"log":)") ||
                          line.starts_with(R"({"ts":)") || text::contains(line, R"("MESSAGE")");
    return is_entry ? "" : std::string(line);
  }
  // An indented export has a member, or an item of a list, on each line.
  if (line.ends_with(',')) line.remove_suffix(1);
  if (line.size() < 2 || !line.starts_with('"') || !line.ends_with('"')) return "";
  const bool is_member = line.substr(line.find('"', 1)).starts_with("\":");
  return (is_member ? "{" : R"({"line":)") + std::string(line) + "}";
}

// Markdown, a form or an error message may run lines together, with a space or "\n" for each end. This is where the
// next starts, which is known by its starting as the first does.
std::size_t next_entry_in(std::string_view line) {
  constexpr std::size_t shortest_run = 160;
  if (line.size() < shortest_run) return std::string_view::npos;
  const bool is_syslog = line[3] == ' ' && line[6] == ' ' && line[9] == ':' && line[12] == ':';
  const bool is_terminal = line[4] == '[' && line[9] == ']';
  if (!is_syslog && !is_terminal && !line.starts_with("time=\"2")) return std::string_view::npos;
  // A terminal's "INFO[0012]" may be followed by any other level.
  const std::size_t lead = is_terminal ? 4 : 0;
  const auto start = line.substr(lead, is_terminal ? 2 : 7);
  for (auto at = line.find(start, 20); at != std::string_view::npos; at = line.find(start, at + 1)) {
    const auto before = line.substr(0, at - lead);
    const auto next = line.substr(at - lead);
    const bool alike = next.size() > 12 && next[9] == line[9] && (!is_syslog || next[12] == ':');
    const bool is_quoted = before.ends_with("]: ");
    if (alike && !is_quoted && (before.ends_with(' ') || before.ends_with("\\n"))) return at - lead;
  }
  return std::string_view::npos;
}

}  // namespace

PastedLog::PastedLog(std::string source, TimePoint now) : scanner_(std::move(source), now), calendar_(now) {}

void PastedLog::feed(std::string_view bytes) {
  while (!bytes.empty()) {
    auto piece = bytes.substr(0, bytes.find('\n'));
    piece = piece.substr(0, piece.find('\r'));
    const bool ends = piece.size() < bytes.size();
    if (!ends || !partial_.empty()) partial_ += piece.substr(0, longest_export - partial_.size());
    if (!ends) return;
    take_line(partial_.empty() ? piece : partial_);
    partial_.clear();
    bytes.remove_prefix(piece.size() + 1);
  }
}

LogScan PastedLog::finish() {
  take_line(std::exchange(partial_, {}));
  pass_on();
  scanner_.finish();
  return scanner_.result();
}

void PastedLog::take_line(std::string_view line) {
  if (line.starts_with("\xef\xbb\xbf")) line.remove_prefix(3);
  if (line.empty() || take_json(line)) return;
  for (auto next = next_entry_in(line); next != std::string_view::npos; next = next_entry_in(line)) {
    take_text(line.substr(0, next - (line[next - 1] == ' ' ? 1 : 2)));
    line.remove_prefix(next);
  }
  take_text(line);
}

bool PastedLog::take_json(std::string_view line) {
  const auto source = json_in(line);
  if (source.empty()) return false;
  const auto document = json::parse(source);
  if (document) take_value("", *document);
  return document.has_value();
}

// NOLINTNEXTLINE(misc-no-recursion): the parser bounds the depth
void PastedLog::take_value(std::string_view key, const json::Value& value) {
  if (const auto* object = value.if_object()) {
    for (const auto& [name, member] : *object) take_value(name, member);
  } else if (const auto* array = value.if_array()) {
    for (const auto& item : *array) take_value(key, item);
  } else if (value.is_string() && holds_log_text(key)) {
    for (const auto& line : text::split(value.get_string(), '\n')) take_text(line);
  }
}

bool PastedLog::starts_entry(std::string_view line) const {
  line.remove_prefix(std::min(line.find_first_not_of("> `"), line.size()));
  constexpr std::array starts{"time=\"2", "level=", "{\"",   "-- ",   "...",  "\xe2\x96\x91",
                              "FATA[",    "ERRO[",  "WARN[", "INFO[", "[INFO"};
  return read_stamp(line, calendar_) ||
         std::ranges::any_of(starts, [&](std::string_view start) { return line.starts_with(start); });
}

bool PastedLog::continues(std::string_view line) const {
  if (ends_.empty() || ends_.size() >= most_pieces || line.size() > widest_wrap || line.starts_with('\t')) return false;
  const auto last_piece = ends_.back() - (ends_.size() > 1 ? ends_[ends_.size() - 2] : 0);
  if (last_piece > widest_wrap || ends_.front() < narrowest_wrap) return false;
  if (starts_entry(line) || !starts_entry(entry_)) return false;
  // In text that is known to be wrapped, so is a line whose next word would not have fitted.
  const bool is_full = is_wrapped_ && last_piece + 1 + std::min(line.find(' '), line.size()) > width_;
  return is_full || has_open_quote(entry_) || (last_piece == width_ && lines_of_width_ > 1);
}

void PastedLog::take_text(std::string_view line) {
  std::string respaced;
  if (text::contains(line, "\xc2\xa0")) line = respaced = text::replace_all(line, "\xc2\xa0", " ");
  // A forum makes quotes typographic.
  if (text::contains(line, "\u201d"))
    line = respaced = text::replace_all(text::replace_all(line, "\u201c", "\""), "\u201d", "\"");
  if (line.size() >= width_)
    lines_of_width_ = line.size() == std::exchange(width_, line.size()) ? lines_of_width_ + 1 : 1;
  if (continues(line)) {
    is_wrapped_ = true;
  } else {
    pass_on();
  }
  entry_ += line;
  ends_.push_back(entry_.size());
}

// A terminal breaks a line at its edge, and mail or a forum at a space, which is then lost.
void PastedLog::pass_on() {
  if (ends_.empty()) return;
  std::size_t start = 0;
  const bool at_edge =
      ends_.size() > 1 && ends_.front() + 1 >= width_ && (ends_.size() == 2 || ends_[1] - ends_[0] + 1 >= width_);
  for (const auto end : ends_) {
    scanner_.feed(std::string_view(entry_).substr(start, end - start));
    if (end != ends_.back() && (!at_edge || end - start < width_)) scanner_.feed(" ");
    start = end;
  }
  scanner_.feed("\n");
  entry_.clear();
  ends_.clear();
}

}  // namespace drover::diagnose
