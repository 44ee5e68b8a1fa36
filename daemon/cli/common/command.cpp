#include "cli/common/command.hpp"

#include <algorithm>
#include <csignal>
#include <span>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "base/version.hpp"
#include "cli/common/output.hpp"
#include "cli/common/reference.hpp"

namespace drover::cli {
namespace {

// The commands given so far, such as "drover-hub token".
std::string command_path(const CLI::App& app) {
  const auto given = app.get_subcommands();
  return given.empty() ? app.get_name() : app.get_name() + " " + command_path(*given.front());
}

Result<Exit> parse_and_run(CLI::App& app, const Action& chosen, int argc, char** argv) {
  const auto see_help = [&] { return fmt::format("See: {} --help", command_path(app)); };
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    app.exit(help_or_version);
    return Exit::fine;
  } catch (const CLI::ExtrasError&) {
    // CLI11 would list all that it did not understand, and a token may be among that.
    const auto extras = app.remaining(true);
    const auto first = extras.empty() ? "" : extras.front().substr(0, extras.front().find('='));
    return bad_input(fmt::format("'{}' was not expected here", first), see_help());
  } catch (const CLI::ParseError& error) {
    return bad_input(error.what(), see_help());
  }
  if (!chosen) return bad_input("a command is needed", see_help());
  try {
    return chosen();
  } catch (const std::exception& error) {
    return fail(fmt::format("unexpected error: {}", error.what()));
  }
}

ArgumentOutline outline_of(const CLI::Option& option) {
  ArgumentOutline outline{.help = option.get_description(),
                          .fallback = option.get_default_str(),
                          .positional = !option.nonpositional(),
                          .takes_value = option.get_items_expected_max() > 0,
                          .required = option.get_required()};
  for (const auto& letter : option.get_snames()) outline.names.push_back("-" + letter);
  for (const auto& word : option.get_lnames()) outline.names.push_back("--" + word);
  if (outline.positional) outline.names.push_back(option.get_name(true));
  return outline;
}

CommandOutline outline_of(const CLI::App& app) {
  CommandOutline outline{app.get_name(), app.get_description(), app.get_footer()};
  for (const auto* option : app.get_options()) {
    if (option != app.get_help_ptr()) outline.arguments.push_back(outline_of(*option));
  }
  for (const auto* command : app.get_subcommands({})) outline.commands.push_back(outline_of(*command));
  return outline;
}

void declare_generate(Command& root, const CLI::App& program) {
  auto generate = root.subcommand("generate", "Print the man page, or the completions for a shell");
  const auto offer = [&](const char* name, const char* help, std::string (*write)(const CommandOutline&)) {
    generate.subcommand(name, help).action([&program, write] {
      print(write(outline_of(program)));
      return Exit::fine;
    });
  };
  offer("man", "The man page", manual_page);
  offer("bash", "Completions for bash", bash_completion);
  offer("zsh", "Completions for zsh", zsh_completion);
}

}  // namespace

Command Command::subcommand(const std::string& name, const std::string& help) {
  app_->require_subcommand(0, 1);
  return {*app_->add_subcommand(name, help), *chosen_};
}

void Command::alias(const std::string& name) {
  app_->alias(name);
}

void Command::footer(const std::string& text) {
  app_->footer(text);
}

void Command::flag(const std::string& names, bool& target, const std::string& help) {
  app_->add_flag(names, target, help);
}

void Command::option(const std::string& names, std::string& target, const std::string& help) {
  auto* option = app_->add_option(names, target, help)->capture_default_str();
  if (option->nonpositional()) option->take_last();
}

void Command::option(const std::string& names, int& target, const std::string& help) {
  app_->add_option(names, target, help)->capture_default_str()->take_last();
}

void Command::option(const std::string& names, Duration& target, const std::string& help) {
  const auto read = [&target, names](const std::string& value) {
    const auto duration = parse_duration(value);
    if (!duration) throw CLI::ValidationError(names, duration.error().message + ". " + duration.error().remedy);
    target = *duration;
  };
  auto* option = app_->add_option_function<std::string>(names, read, help)->type_name("DURATION")->take_last();
  if (target > 0ms) option->default_str(format_duration(target));
}

void Command::option(const std::string& names, std::vector<std::string>& target, const std::string& help) {
  auto* option = app_->add_option(names, target, help);
  if (option->nonpositional()) option->allow_extra_args(false);
}

void Command::required(const std::string& names, std::string& target, const std::string& help) {
  app_->add_option(names, target, help)->required();
}

void Command::json_flag(bool& target) {
  flag("--json", target, "Print JSON");
}

void Command::action(Action run) {
  // A subcommand's callback comes before its parent's, and wins.
  app_->callback([chosen = chosen_, run = std::move(run)] {
    if (!*chosen) *chosen = run;
  });
}

int run_program(const std::string& name, const std::string& help, int argc, char** argv,
                const std::function<void(Command&)>& declare) {
  // A closed socket or pipe is an error of that one write.
  std::signal(SIGPIPE, SIG_IGN);
  CLI::App app(help, name);
  app.set_version_flag("--version", fmt::format("{} {}", name, version()));
  Action chosen;
  Command root(app, chosen);
  declare(root);
  declare_generate(root, app);

  const auto result = parse_and_run(app, chosen, argc, argv);
  if (result) return static_cast<int>(*result);
  const auto asks_for_json = [](std::string_view argument) { return argument == "--json"; };
  print_error(name, result.error(), std::ranges::any_of(std::span(argv, argc), asks_for_json));
  return static_cast<int>(result.error().bad_input ? Exit::bad_usage : Exit::failed);
}

}  // namespace drover::cli
