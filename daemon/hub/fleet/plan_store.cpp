#include "hub/fleet/plan_store.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/crypto.hpp"
#include "base/limits.hpp"
#include "hub/fleet/delivery.hpp"

namespace drover::hub {
namespace {

constexpr std::size_t least_shared_bytes = 4 * limits::kib;

bool has_files_to_share(const plans::Plan& plan) {
  std::size_t bytes = 0;
  for (std::size_t at = 1; at < plan.files.size(); ++at) {
    bytes += plan.files[at].path.size() + plan.files[at].content.size();
  }
  return plan.runtime && bytes >= least_shared_bytes;
}

Failure damaged_plan(const Stored& node, std::string_view fault) {
  return fail(Error{.message = fmt::format("the stored plan of {} is damaged: {}", node.spec.name(), fault),
                    .remedy = "Restore the hub's data folder from a backup."});
}

}  // namespace

std::shared_ptr<const Rendered> PlanStore::ready_to_send(plans::Plan plan) {
  std::shared_ptr<const SharedFiles> shared;
  if (has_files_to_share(plan)) {
    shared = share({std::make_move_iterator(plan.files.begin() + 1), std::make_move_iterator(plan.files.end())});
    plan.files.resize(1);
  }
  return Rendered::of(plan, plans::serialize(plan), std::move(shared));
}

std::shared_ptr<const SharedFiles> PlanStore::share(std::vector<plans::File> files) {
  std::erase_if(in_memory_, [](const auto& each) { return each.expired(); });
  for (const auto& each : in_memory_) {
    if (auto known = each.lock(); known->files == files) return known;
  }
  auto text = plans::serialize({.files = files});
  auto made = std::make_shared<const SharedFiles>(std::move(files), std::move(text));
  in_memory_.emplace_back(made);
  return made;
}

Result<std::shared_ptr<const SharedFiles>> PlanStore::load_shared(const std::string& digest) {
  if (digest.empty()) return nullptr;
  auto& stored = in_database_[digest];
  if (!stored.files) {
    const auto rows = store_.read_now({"SELECT files FROM shared_files WHERE digest = ?", {digest}});
    if (!rows) return fail(rows);
    if (rows->empty()) return fail("its shared files are missing");
    const auto& text = rows->front().text(0);
    if (sha256_hex(text) != digest) return fail("its shared files do not match their sum");
    auto plan = plans::parse_plan(text);
    if (!plan) return fail(plan, "its shared files");
    stored.files = std::make_shared<const SharedFiles>(std::move(plan->files), text);
    in_memory_.emplace_back(stored.files);
  }
  ++stored.plans;
  return stored.files;
}

Status PlanStore::load(Stored& node) {
  const auto rows = store_.read_now({"SELECT id, plan, shared FROM deliveries WHERE node = ?", {node.id}});
  if (!rows) return fail(rows);
  if (rows->empty()) return {};
  const auto& row = rows->front();
  auto plan = plans::parse_plan(row.text(1));
  if (!plan) return fail(plan, "loading the plan of " + node.spec.name());
  const auto shared = load_shared(row.text(2));
  if (!shared) return damaged_plan(node, shared.error().message);
  node.delivery = row.text(0);
  node.given = Rendered::of(*plan, row.text(1), *shared);
  if (!delivery_fits(node.delivery, *node.given)) return damaged_plan(node, "it does not match its sum");
  if (*shared || !has_files_to_share(*plan)) return {};
  // Up to schema version 3 each plan was stored whole. It is split only where that gives back the very same bytes.
  auto split = ready_to_send(std::move(*plan));
  if (split->checksum != node.given->checksum) return {};
  node.given = std::move(split);
  save(node, nullptr);
  return {};
}

void PlanStore::save(const Stored& node, const Rendered* before) {
  const auto& shared = node.given->shared;
  if (shared && in_database_.try_emplace(shared->digest, InDatabase{shared}).first->second.plans++ == 0) {
    store_.write({"REPLACE INTO shared_files VALUES (?, ?)", {shared->digest, shared->text}});
  }
  store_.write({"REPLACE INTO deliveries VALUES (?, ?, ?, ?)",
                {node.id, node.delivery, node.given->own, shared ? shared->digest : ""}});
  release(before);
}

void PlanStore::forget(const Stored& node) {
  store_.write({"DELETE FROM deliveries WHERE node = ?", {node.id}});
  release(node.given.get());
}

void PlanStore::release(const Rendered* plan) {
  if (plan == nullptr || !plan->shared) return;
  const auto stored = in_database_.find(plan->shared->digest);
  if (stored == in_database_.end() || --stored->second.plans > 0) return;
  store_.write({"DELETE FROM shared_files WHERE digest = ?", {stored->first}});
  in_database_.erase(stored);
}

}  // namespace drover::hub
