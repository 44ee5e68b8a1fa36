// The man page and the shell completions, written from the commands' own declarations.
#pragma once

#include <string>
#include <vector>

namespace drover::cli {

struct ArgumentOutline {
  std::vector<std::string> names;  // "-f" and "--file"; for a positional argument, "FILE"
  std::string help;
  std::string fallback;  // the default value
  bool positional = false;
  bool takes_value = false;
  bool required = false;
};

struct CommandOutline {
  std::string name;
  std::string help;
  std::string footer;
  std::vector<ArgumentOutline> arguments;
  std::vector<CommandOutline> commands;
};

// Each is the whole file, but for its last newline.
std::string manual_page(const CommandOutline& program);
std::string bash_completion(const CommandOutline& program);
std::string zsh_completion(const CommandOutline& program);

}  // namespace drover::cli
