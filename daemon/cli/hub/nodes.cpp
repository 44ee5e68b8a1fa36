#include <algorithm>
#include <map>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.hpp"
#include "cli/common/output.hpp"
#include "cli/hub/change_log.hpp"
#include "cli/hub/client.hpp"
#include "cli/hub/commands.hpp"
#include "cli/hub/fleet_text.hpp"
#include "cli/hub/health_text.hpp"
#include "cli/hub/rancher_page.hpp"

namespace drover::cli {
namespace {

// Each reading fetches every plan Secret.
constexpr Duration rancher_poll = 15s;

struct NodesArguments {
  HubClient hub;
  bool watch = false;
  std::string kubeconfig;
  std::string kube_namespace = "fleet-default";
};

// --json passes a node on as it came, since one that is read from Rancher has keys of its own.
struct KnownNode {
  hub::NodeSummary summary;
  json::Object sent;
};

// The nodes as they have been told so far.
struct KnownNodes {
  std::vector<std::string> order;
  std::map<std::string, KnownNode> by_id;
  hub::Health health;
  bool paused = false;
  bool heard = false;
  std::string absence;  // why nothing is heard now

  // Adds to a list of all nodes those that it no longer has.
  void add_removals(std::vector<KnownNode>& nodes) const {
    auto gone = by_id;
    for (const auto& node : nodes) gone.erase(node.summary.id);
    for (auto& [id, node] : gone) {
      node.sent["removed"] = node.summary.removed = true;
      nodes.push_back(node);
    }
  }

  // Gives what was known of it before.
  KnownNode update(const KnownNode& node) {
    const auto& id = node.summary.id;
    if (!by_id.contains(id)) order.push_back(id);
    auto before = std::exchange(by_id[id], node);
    if (node.summary.removed) {
      by_id.erase(id);
      std::erase(order, id);
    }
    return before;
  }

  hub::Summaries all() const {
    hub::Summaries nodes;
    for (const auto& id : order) nodes.push_back(&by_id.at(id).summary);
    return nodes;
  }
};

// By the clock and not by changes: times count on, the window may be resized, and a busy fleet costs no more frames.
Task<> keep_drawing(const KnownNodes& known) {
  std::string drawn;
  while (true) {
    co_await sleep_for(known.order.size() > 500 ? 1s : 200ms);
    winsize size{};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row == 0) size = {.ws_row = 24, .ws_col = 80};
    const auto banner = known.absence.empty() ? "" : "Out of date: " + known.absence + "\n";
    const auto screen =
        banner + fleet_screen(known.all(), known.health, known.paused, std::max<std::size_t>(size.ws_col, 20),
                              std::max<std::size_t>(size.ws_row, 9) - (banner.empty() ? 1 : 2));
    if (!known.heard || std::exchange(drawn, screen) == screen) continue;
    // Wrapping is off meanwhile, since some characters are two columns wide.
    print("\x1b[?7l\x1b[H" + text::replace_all(screen, "\n", "\x1b[K\n") + "\x1b[J\x1b[?7h");
  }
}

Task<Result<json::Object>> read_from_rancher(const NodesArguments& given) {
  auto config = kube::load_kubeconfig(given.kubeconfig);
  if (!config) co_return bad_input(config.error().message);
  config->dial.proxy = net::ProxySettings::from_environment();
  co_return (co_await rancher::read_fleet(*config, given.kube_namespace)).map(page_of);
}

Task<Status> follow_rancher(const NodesArguments& given, const KnownNodes& known, const HubClient::OnPage& take,
                            const HubClient::OnAbsence& away) {
  while (true) {
    const auto page = co_await read_from_rancher(given);
    if (!page && !known.heard) co_return fail(page);
    if (!known.heard) note_warnings(json::strings_at(*page, "warnings"));
    if (const auto taken = page.and_then(take); !taken) away(taken.error());
    co_await sleep_for(rancher_poll);
  }
}

Task<> follow_nodes(const NodesArguments& given, KnownNodes& known, ChangeLog& log, bool redraws, Status& ended) {
  const HubClient::OnAbsence away = [&](const Error& reason) {
    const auto words = text::one_line(reason.message);
    if (std::exchange(known.absence, words) != words && !redraws) note_waiting(reason);
  };
  const HubClient::OnPage take = [&](const json::Object& page) -> Status {
    auto list = json::decode<hub::NodeList>(page);
    if (!list) return fail(list);
    std::vector<KnownNode> nodes;
    for (auto& node : list->nodes) nodes.push_back({std::move(node), page.at("nodes").at(nodes.size()).as_object()});
    // A hub's first page on a connection has all nodes, and the later ones have those that changed.
    if (!given.kubeconfig.empty() || !known.absence.empty()) known.add_removals(nodes);
    known.absence.clear();
    known.heard = true;
    known.paused = list->paused;
    for (const auto& node : nodes) {
      const auto before = known.update(node);
      if (given.hub.json && before.sent != node.sent) print_json(node.sent);
      if (!given.hub.json && !redraws) log.print_node(before.summary, node.summary);
    }
    if (list->health) known.health = *list->health;
    if (list->health && !given.hub.json && !redraws) log.print_health(known.health);
    return {};
  };
  const hub::ListNodes request{.watch = true};
  auto following =
      given.kubeconfig.empty() ? given.hub.follow(request, take, away) : follow_rancher(given, known, take, away);
  ended = co_await std::move(following);
}

Result<Exit> watch_nodes(const NodesArguments& given) {
  KnownNodes known;
  ChangeLog log;
  Status ended;
  const bool redraws = !given.hub.json && decorated();
  run_to_end(race(follow_nodes(given, known, log, redraws, ended),
                  redraws ? keep_drawing(known) : log.keep_naming_slow_steps()));
  return ended.map([] { return Exit::fine; });
}

Result<Exit> list_nodes(const NodesArguments& given) {
  const auto sent = given.kubeconfig.empty() ? given.hub.call(json::tag_of<hub::ListNodes>, {})
                                             : run_to_end(read_from_rancher(given));
  if (!sent || given.hub.json) return given.hub.show(sent, [](const json::Object&) {});
  note_warnings(json::strings_at(*sent, "warnings"));
  return given.hub.show(json::decode<hub::NodeList>(sent), [&](const hub::NodeList& list) {
    const auto nodes = hub::summaries_in(list);
    // In a pipe these go to stderr, so that the header stays the first line.
    for (const auto& line : health_lines(list.health.value_or(hub::Health())))
      (isatty(STDOUT_FILENO) == 1 ? print : note)(line);
    print(nodes_table(nodes));
    if (list.paused) print("The hub is paused, and sends no plans until: drover-hub resume");
    // A pipe gets one line a node, unless there is no hub that `node show` could ask for the remedies.
    if (isatty(STDOUT_FILENO) != 1 && given.kubeconfig.empty()) return;
    if (const auto causes = hub::causes_among(nodes); !causes.empty()) print("\n" + causes_text(causes));
  });
}

}  // namespace

void declare_nodes(Command& root) {
  const auto given = std::make_shared<NodesArguments>();
  auto command = root.subcommand("nodes", "Show the cluster's health, and each node with what it does or waits for");
  command.flag("--watch", given->watch, "Keep showing changes");
  command.option("--kubeconfig", given->kubeconfig, "Read Rancher's management cluster, and need no hub");
  command.option("--namespace", given->kube_namespace, "With --kubeconfig: the namespace of the plan Secrets");
  given->hub.declare(command);
  command.action([given] { return given->watch ? watch_nodes(*given) : list_nodes(*given); });
}

}  // namespace drover::cli
