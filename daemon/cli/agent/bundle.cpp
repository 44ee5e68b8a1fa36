#include "diagnose/bundle.hpp"

#include <unistd.h>

#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/agent/commands.hpp"
#include "cli/common/output.hpp"
#include "diagnose/inquiry.hpp"

namespace drover::cli {
namespace {

struct BundleOptions {
  std::string output;
  bool json = false;
};

Result<Exit> write_bundle(const BundleOptions& options) {
  diagnose::Facts facts;
  diagnose::Look look(facts);
  run_to_end(diagnose::survey_this_host(look));
  const auto packed = diagnose::pack_bundle(diagnose::gather_bundle(look));
  if (!packed) return fail(packed);
  if (options.output == "-") return write_all(STDOUT_FILENO, *packed, "standard output").map([] { return Exit::fine; });
  const auto path = !options.output.empty() ? options.output
                                            : fmt::format("drover-bundle-{}-{}.tar.gz", facts.host.hostname,
                                                          text::replace_all(format_time(facts.now), ":", ""));
  if (std::error_code ignored; path_exists(path) && !std::filesystem::is_regular_file(path, ignored)) {
    return bad_input(path + " is not a regular file", "Give -o a file's name, or - for standard output.");
  }
  if (const auto written = write_file(path, *packed); !written) return fail(written);
  if (options.json) {
    print_json(json::Object{{"path", path}, {"bytes", packed->size()}});
  } else {
    print(path);
    note(
        "Tokens, keys and passwords are removed; host names and addresses are not. Read it with: drover why --bundle "
        "FILE");
  }
  return Exit::fine;
}

}  // namespace

void declare_bundle(Command& root) {
  auto command =
      root.subcommand("bundle", "Write a support archive with facts, events, config and logs, and no secrets");
  const auto options = std::make_shared<BundleOptions>();
  command.option("-o,--output", options->output, "The file to write, or - for standard output");
  command.json_flag(options->json);
  command.action([options] { return write_bundle(*options); });
}

}  // namespace drover::cli
