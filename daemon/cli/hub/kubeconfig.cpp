#include "base/text.hpp"
#include "cli/common/output.hpp"
#include "cli/hub/client.hpp"
#include "cli/hub/commands.hpp"

namespace drover::cli {

void declare_kubeconfig(Command& root) {
  const auto hub = std::make_shared<HubClient>();
  const auto server = std::make_shared<std::string>();
  auto command = root.subcommand("kubeconfig", "Print the cluster's admin kubeconfig, fetched from a control plane");
  command.option("--server", *server, "The API server's URL in it (default: that control plane's address)");
  hub->declare(command);
  command.action([hub, server] {
    return hub->show(hub->call("kubeconfig", {{"server", *server}}), [](const json::Object& answer) {
      print(text::printable(text::trim(json::string_at(answer, "kubeconfig"))));
    });
  });
}

}  // namespace drover::cli
