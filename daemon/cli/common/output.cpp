#include "cli/common/output.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <map>
#include <unistd.h>

#include <fmt/format.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "model/messages.hpp"
#include "model/story.hpp"

namespace drover::cli {
namespace {

std::size_t columns_of(std::string_view cell) {
  const auto starts_character = [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; };
  return static_cast<std::size_t>(std::ranges::count_if(text::printable(cell), starts_character));
}

}  // namespace

void print(std::string_view line) {
  const auto written = write_all(STDOUT_FILENO, std::string(line) + "\n", "standard output");
  if (written) return;
  if (written.error().os_error == EPIPE) std::_Exit(128 + SIGPIPE);
  note(written.error().message);
  std::_Exit(1);
}

void print_json(const json::Value& value) {
  print(json::dump(value));
}

void note(std::string_view line) {
  // There is nowhere left to report a failure of stderr.
  std::ignore = write_all(STDERR_FILENO, std::string(line) + "\n", "standard error");
}

void print_error(std::string_view program, const Error& error, bool as_json) {
  if (as_json) {
    print_json(json::Object{{"error", model::to_json(error)}});
    return;
  }
  auto lines = fmt::format("{}: {}{}", program, error.code.empty() ? "" : error.code.text() + ": ", error.message);
  if (const auto remedy = model::remedy_for(error); !remedy.empty()) lines += "\n" + remedy;
  note(text::printable(lines));
}

bool decorated() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string_view(value == nullptr ? "" : value);
  };
  return isatty(STDOUT_FILENO) == 1 && variable("NO_COLOR").empty() && variable("TERM") != "dumb";
}

std::string paint(std::string_view words, Colour colour) {
  constexpr std::array codes{0, 1, 2, 31, 32, 33};
  if (colour == Colour::plain || !decorated()) return std::string(words);
  return fmt::format("\x1b[{}m{}\x1b[0m", codes[static_cast<std::size_t>(colour)], words);
}

Colour colour_of_stage(const Open<model::Stage>& stage) {
  if (stage == model::Stage::ready) return Colour::green;
  return stage == model::Stage::failed || stage == model::Stage::held ? Colour::red : Colour::yellow;
}

std::string table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], columns_of(row[column]));
    }
  }
  std::vector<std::string> lines;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      line += row[column] + std::string(widths[column] - columns_of(row[column]) + 2, ' ');
    }
    lines.push_back(line.substr(0, line.find_last_not_of(' ') + 1));
  }
  return text::join(lines, "\n");
}

std::string format_findings(const std::vector<model::Finding>& findings) {
  std::map<std::string, std::size_t> depths;
  std::vector<std::string> blocks;
  for (const auto& finding : findings) {
    const auto cause = depths.find(finding.caused_by);
    const auto depth = cause == depths.end() ? 0 : cause->second + 1;
    depths[finding.id()] = depth;
    const auto label = depth > 0                 ? paint("Symptom", Colour::dim)
                       : model::is_wait(finding) ? paint("Note", Colour::dim)
                       : finding.blocking()      ? paint("Cause", Colour::red)
                                                 : paint("Warning", Colour::yellow);
    const std::string margin(depth * 4, ' ');
    blocks.push_back(fmt::format("{}{} {}", margin, label, text::replace_all(describe(finding), "\n", "\n" + margin)));
  }
  return text::join(blocks, "\n\n");
}

}  // namespace drover::cli
