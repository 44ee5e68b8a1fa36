// The parts of a cluster.yaml that have a file of their own. Only cluster.cpp and those files use this.
#pragma once

#include <string_view>
#include <vector>

#include "plans/rke2/cluster.hpp"
#include "plans/rke2/reader.hpp"

namespace drover::plans {

// kubelet-arg and its like, as "name=value" items.
std::vector<ConfigValue> read_arguments(Reader& reader, const yaml::Node& node, std::string_view key);

// machineGlobalConfig, or a selector's config.
ConfigLayer read_config_layer(Reader& reader, const yaml::Node& node, const KubernetesVersion& version);
LabelSelector read_selector(Reader& reader, const yaml::Node& node);
ConfigLayer read_etcd(Reader& reader, const yaml::Node& node);
UpgradeStrategy read_upgrade_strategy(Reader& reader, const yaml::Node& node);

std::vector<ClusterFile> read_registries(Reader& reader, const yaml::Node& node, std::string_view runtime);
std::vector<ClusterFile> read_manifests(Reader& reader, const yaml::Node& chart_values, const yaml::Node& additional);
std::vector<EnvironmentVariable> read_environment(Reader& reader, const yaml::Node& node);

// PEM as it is, or in base64 as Rancher stores it.
std::string read_pem(Reader& reader, const yaml::Node& node);

}  // namespace drover::plans
