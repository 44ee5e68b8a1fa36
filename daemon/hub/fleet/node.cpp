#include "hub/fleet/node.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/crypto.hpp"
#include "model/stage.hpp"

namespace drover::hub {
namespace {

Task<Result<json::Object>> reply_to(std::shared_ptr<Link> link, std::string id) {
  while (!link->replies[id] && link->closing.empty()) co_await link->replied.wait();
  if (link->replies[id]) co_return *link->replies[id];
  co_return fail(Error{.message = "its connection ended: " + link->closing, .retryable = true});
}

// Whoever stops waiting takes the request back, so that it is not carried out later.
struct OpenRequest {
  std::shared_ptr<Link> link;
  std::string id;

  ~OpenRequest() {
    link->replies.erase(id);
    std::erase_if(link->requests, [&](const QueuedRequest& each) { return each.request.id == id; });
  }
};

}  // namespace

void Link::close(std::string reason) {
  if (closing.empty()) closing = std::move(reason);
  news.notify();
  replied.notify();
}

bool Node::passes(const std::string& probe) const {
  // A held plan is not probed, and has left the node as it was. An agent of release 0.1.0 does not say how that is.
  if (has_outcome(model::Outcome::held)) {
    const auto& latest = observed.latest;
    if (!latest) return stored.joined && !can(model::capability::observe);
    return probe == "etcd" ? !latest->etcd || latest->etcd->healthy : latest->reaches_api == true;
  }
  const auto found = observed.probes.find(probe);
  return found != observed.probes.end() && found->second;
}

bool Node::is_ready() const {
  return observed.latest ? observed.latest->node_ready == true : observed.state.stage == model::Stage::ready;
}

const std::string& Node::address() const {
  if (!stored.spec.internal_addresses.empty()) return stored.spec.internal_addresses.front();
  if (!stored.spec.addresses.empty()) return stored.spec.addresses.front();
  // The address that it connects from may be a proxy's.
  return stored.own_address.empty() ? stored.peer : stored.own_address;
}

std::string Node::lacks(const std::vector<std::string>& capabilities) const {
  for (const auto& capability : capabilities) {
    if (online() && std::ranges::count(observed.link->capabilities, capability) == 0) return capability;
  }
  return "";
}

bool Node::outran_backup() const {
  const auto& plan = observed.state.plan;
  return stored.restored && stored.given && !plan.empty() && plan != stored.given->checksum;
}

Task<Result<json::Object>> send_request(NodePtr node, std::string method, json::Object params, Duration limit,
                                        std::shared_ptr<const SharedFiles> shared) {
  if (!node->online()) {
    co_return fail(Error{.message = fmt::format("{} is offline", node->name()),
                         .remedy = "On that node, run: drover why",
                         .retryable = true});
  }
  const OpenRequest open{node->observed.link, random_hex(16)};
  open.link->replies[open.id];
  open.link->requests.push_back({{open.id, method, std::move(params)}, std::move(shared)});
  open.link->news.notify();
  auto answer = co_await within(limit, reply_to(open.link, open.id));
  if (!answer) answer = fail(Error{.message = "no reply in " + format_duration(limit), .retryable = true});
  if (!*answer) co_return fail(*answer, fmt::format("asking {} for {}", node->name(), method));
  co_return std::move(*answer);
}

}  // namespace drover::hub
