// Codes for running a plan, and for the images that it and the runtime need.
#include <array>

#include "model/catalogue_families.hpp"

namespace drover::model {

// NOLINTNEXTLINE(readability-function-size): it is one table
std::span<const CatalogueEntry> plan_codes() {
  using enum Severity;
  using enum Proof;
  static constexpr auto entries = std::to_array<CatalogueEntry>({
      {"plan.invalid", blocking, provoked, "The plan is not valid",
       "The plan, or the config in it, cannot be read or would be refused by RKE2. Nothing of it was written.",
       "Correct the key that is named in the cluster's configuration; the server then sends a new plan. To check a "
       "file first, run: drover plan check FILE"},
      {"plan.held", blocking, provoked, "A dangerous plan is held",
       "The plan changes the cloud provider, the CNI, cluster-cidr, service-cidr or data-dir, which a running node "
       "does not survive. Nothing of it was written, and RKE2 keeps running.",
       "Undo the change in the cluster's configuration. To see it, run drover why. Only if it is meant, and the "
       "node may be lost, run: drover approve"},
      {"plan.risky-change", warning, sample, "The plan makes a risky change",
       "The plan changes a value that a running node does not take in its stride, such as its name, the cluster's DNS "
       "or the CPU manager's policy. It is applied all the same.",
       "Do what the finding says of that value, or undo the change in the cluster's configuration."},
      {"plan.restart-pending", warning, provoked, "Plans wait for the agent's restart",
       "The file restart-pending is in the interlock folder, as it is while Rancher upgrades the agent. No plan starts "
       "for at most five minutes.",
       "Wait. If no installer runs any more, remove /var/lib/rancher/agent/interlock/restart-pending."},
      {"plan.status-unwritable", blocking, stand_in, "The plan's result cannot be reported",
       "Rancher's API refuses the write to the plan Secret, most often because its webhook is down. The report is "
       "tried again; the plan is not run again.",
       "On Rancher's own cluster, check the webhook: kubectl -n cattle-system get pods -l app=rancher-webhook"},
      {"plan.secret-missing", blocking, sample, "Rancher has no plan Secret for this machine",
       "The Secret that the connection file names does not exist, as after the machine was removed from Rancher. The "
       "node gets no plans; RKE2 keeps running.",
       "Check that Rancher still lists this machine. If it does not, run the registration command again."},
      {"plan.instruction-failed", blocking, provoked, "An instruction of the plan failed",
       "A command of the plan ended with an error, and the instructions after it were not run.",
       "Fix what the instruction's last lines name. The plan is tried again, or run: drover retry"},
      {"plan.command-not-found", blocking, provoked, "An instruction's command was not found",
       "The command is not on the agent's PATH (exit code 127). Where /usr/local is read-only or a mount point, RKE2 "
       "is installed in /opt/rke2/bin.",
       "Install the command, or add its folder to PATH in the agent's environment file and restart the agent. For "
       "RKE2, check: ls /usr/local/bin/rke2 /opt/rke2/bin/rke2"},
      {"plan.instruction-slow", warning, sample, "An instruction is taking unusually long",
       "The command still runs. It has no time limit and is not stopped, since stopping an install or a restore "
       "halfway does more harm. Newer plans wait for it.",
       "See what it waits for: drover events, and systemctl status for the agent's processes."},
      {"plan.retries-exhausted", blocking, sample, "The plan has failed too often to be tried again",
       "The plan used up the attempts that the server allows. The node stays as the last attempt left it.",
       "Fix the cause of the last failure, then run: drover retry"},
      {"plan.download-failed", blocking, sample, "A download of the plan failed",
       "The server refused the file, or sent one with another checksum. Nothing of the plan was written.",
       "Check kubernetesVersion and artifacts in cluster.yaml, and that the release's files match its checksum file. "
       "The plan is tried again, or run: drover retry"},
      {"plan.step-failed", blocking, sample, "A step of the plan failed",
       "Writing a file, installing the release or starting its unit failed, or the run was cut short too often. The "
       "steps after it were not taken.",
       "Fix what the message names. The plan is tried again, or run: drover retry"},
      {"plan.record-unreadable", warning, sample, "The record of past plans cannot be read",
       "The file is damaged, or from a later release. It was kept under another name. What the server has on record "
       "counts instead, so a hub's current plan runs once more; RKE2 restarts only if its config differs.",
       "Check the disk that holds /var/lib/drover. After a downgrade, go back to the later release."},
      {"image.not-found", blocking, provoked, "The registry does not have the image",
       "The registry answered, but knows no such repository or tag.",
       "Check the name and tag, system-default-registry, and the rewrites in registries.yaml. For a private registry, "
       "copy this release's images into it, the system-agent-installer image too."},
      {"image.unauthorized", blocking, provoked, "The registry refuses the credentials",
       "The registry answered 401 or 403. Some registries also say so for a repository that does not exist.",
       "Set auth under configs in registries.yaml (under Rancher, in the cluster's registry settings), keyed by the "
       "endpoint's exact host and port. Check that the account may pull this repository."},
      {"image.unreachable", blocking, provoked, "No registry endpoint can be reached",
       "Every mirror and the registry itself failed before giving an answer, so the image cannot be pulled.",
       "Give this host a way to the registry (DNS, route, proxy), or name a reachable mirror in registries.yaml, with "
       "http:// if it has no TLS. In an air gap, put the release's image archives in "
       "/var/lib/rancher/rke2/agent/images, and an instruction's image in /var/lib/rancher/agent/images."},
      {"image.untrusted", blocking, provoked, "The registry's certificate is not trusted",
       "The certificate is signed by an unknown CA, is for another name, or has expired.",
       "Set tls.ca_file under configs in registries.yaml, keyed by the endpoint's exact host and port, or add the CA "
       "to the system's trust store; then restart the service that pulls. Have a wrong or expired certificate issued "
       "again."},
      {"image.rate-limited", blocking, provoked, "The registry limits this host's pulls",
       "The registry answered 429. Docker Hub counts anonymous pulls for each source address. The pull is tried again.",
       "Wait, or set credentials or a mirror for that registry in registries.yaml."},
      {"image.wrong-platform", blocking, provoked, "The image is not for this processor",
       "The image or binary was built for another architecture or operating system than this host's.",
       "Compare uname -m with what was copied. Use the release files for this architecture, and mirror images with all "
       "their platforms: skopeo copy --all"},
      {"image.digest-mismatch", blocking, provoked, "Downloaded content does not match its checksum",
       "The bytes are cut short or altered, so they were not used.",
       "Fetch the file or image again from its source, and compare it with the release's sha256sum file. If it happens "
       "again, look at the mirror, cache or proxy in between."},
      {"image.tarball-tag-mismatch", blocking, provoked, "The archive has the image under another name",
       "A local archive holds the image, but with another registry prefix than the one asked for, so it is not used.",
       "Make system-default-registry match the names in the archive (leave it unset for docker.io), or save the "
       "archive again with the image tagged as it is asked for."},
      {"image.archive-invalid", blocking, provoked, "An archive or image is damaged or unsafe",
       "It is cut short, is in no known format, is over a limit, or would write outside its folder. Nothing of it "
       "was kept.",
       "Copy or push it again from its source, and compare it with the release's sha256sum file. An image archive "
       "must come from docker save, or be an OCI layout."},
      {"image.registries-invalid", blocking, provoked, "The registry settings cannot be read",
       "registries.yaml, or Docker's config.json, is not valid. No registry was asked with it.",
       "Correct the line that is named; under Rancher, in the cluster's registry settings. The file is read anew for "
       "each pull."},
      {"image.reference-invalid", blocking, provoked, "An instruction's image has no valid name",
       "The name is not [REGISTRY/]REPOSITORY[:TAG][@DIGEST], so nothing was looked for.",
       "Correct the name in the plan. system-default-registry takes a host and port, without https://."},
      {"image.airgap-missing", blocking, sample, "An image is in no local archive, and there is no registry",
       "RKE2 needs its runtime and pause images before any pod can start. They are not in the images folder, and no "
       "registry can be reached.",
       "Copy rke2-images.linux-ARCH.tar.zst of exactly this release, and the archive for your CNI, to "
       "/var/lib/rancher/rke2/agent/images, or name a reachable mirror in registries.yaml. Then restart RKE2."},
  });
  return entries;
}

}  // namespace drover::model
