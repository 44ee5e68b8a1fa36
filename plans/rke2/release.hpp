// Where the files of a release are, and which of them a node needs.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "plans/rke2/cluster.hpp"

namespace drover::plans {

// The release's page on GitHub, to which "/<file name>" is added.
std::string default_release_url(const KubernetesVersion& version);

// "sha256sum-amd64.txt"
std::string checksum_file_name(std::string_view architecture);
// File name -> sum, from sha256sum's output. Other lines are skipped.
std::map<std::string, std::string> parse_checksums(std::string_view listing);

// The file that every node needs: RKE2's tarball, or K3s's binary.
std::string runtime_file_name(const KubernetesVersion& version, std::string_view architecture);

// The image archives that suit this cluster, the best first. They are for an air gap: pass render_plan() those that
// the cluster's own `artifacts` has, and none where it uses the release page. It picks the ones that it needs.
std::vector<std::string> image_file_names(const Cluster& cluster, std::string_view architecture);
// Of those that are available, the fewest that hold every image.
std::vector<std::string> choose_image_files(const Cluster& cluster, std::string_view architecture,
                                            const std::vector<std::string>& available);
// The best archive of each set of images that the available ones do not hold.
std::vector<std::string> missing_image_files(const Cluster& cluster, std::string_view architecture,
                                             const std::vector<std::string>& available);

}  // namespace drover::plans
