#include "diagnose/facts.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace drover::diagnose {

const Setting* Runtime::setting(std::string_view key) const {
  const auto found = std::find_if(config.rbegin(), config.rend(), [&](const Setting& item) { return item.key == key; });
  return found == config.rend() ? nullptr : &*found;
}

std::string Runtime::value(std::string_view key) const {
  const auto* found = setting(key);
  return found == nullptr ? "" : found->value;
}

bool Runtime::enabled(std::string_view key) const {
  const auto word = text::lower(value(key));
  return word == "true" || word == "yes" || word == "on" || word == "1";
}

std::vector<Setting> Runtime::items(std::string_view key) const {
  std::vector<Setting> found;
  std::ranges::copy_if(config, std::back_inserter(found), [&](const Setting& item) { return item.key == key; });
  return found;
}

bool Runtime::runs_etcd() const {
  if (!server || enabled("disable-etcd") || !value("datastore-endpoint").empty()) return false;
  // A lone K3s server keeps its data in SQLite.
  return name == "rke2" || has_etcd_data || enabled("cluster-init") || !value("server").empty();
}

const Condition* Node::condition(std::string_view type) const {
  const auto found = std::ranges::find(conditions, type, &Condition::type);
  return found == conditions.end() ? nullptr : &*found;
}

bool Node::ready() const {
  const auto* found = condition("Ready");
  return found != nullptr && found->status == "True";
}

}  // namespace drover::diagnose
