#include "cli/agent/commands.hpp"
#include "cli/agent/waiting.hpp"
#include "cli/common/output.hpp"
#include "model/control.hpp"
#include "model/story.hpp"
#include "net/local_socket.hpp"
#include "progress/stored.hpp"

namespace drover::cli {
namespace {

struct EventsOptions {
  bool follow = false;
  bool json = false;
};

// Asks the service, which also has what a full disk kept from the spool. With the service down it reads the spool, and
// when following it then goes on where it was as soon as the service is back.
Task<Status> print_events(const EventsOptions& options, const node::Paths& paths) {
  model::GetEvents position{.follow = options.follow};
  model::NodeState told;
  const auto show = [&](const model::Event& event) {
    position.epoch = event.epoch;
    position.seq = event.seq;
    if (options.json) {
      print_json(json::encode(event));
    } else {
      if (model::is_news(event.body, told)) print(format_time_ms(event.time) + " " + describe(event));
      told.apply(event);
    }
    return true;
  };
  for (bool first = true;; first = false) {
    auto followed = co_await net::follow_local(paths.control_socket(), position, show);
    const bool heard = position.seq > 0;
    if (first && !followed && !heard) {
      if (!service_is_down(followed.error())) co_return followed;
      if (!options.follow && !path_exists(progress::spool_folder(paths.state_dir))) {
        co_return service_down_failure(paths);
      }
      progress::read_spooled_events(paths.state_dir, show);
      followed = {};
    }
    if (!options.follow) co_return followed;
    co_await sleep_for(250ms);
  }
}

}  // namespace

void declare_events(Command& root) {
  auto options = std::make_shared<EventsOptions>();
  auto command = root.subcommand("events", "Print this node's events, oldest first");
  command.flag("-f,--follow", options->follow, "Go on printing new ones");
  command.json_flag(options->json);
  command.action([options] {
    return run_to_end(print_events(*options, node::Paths::from_environment())).map([] { return Exit::fine; });
  });
}

}  // namespace drover::cli
