// The images that a plan and the runtime need.
#include "model/faults/terms.hpp"

namespace drover::faults::image {

// What follows where an image cannot be had.
constexpr std::initializer_list<model::FaultRef> no_image{
    plan::instruction_failed, plan::instruction_slow, runtime::crash_loop, etcd::no_quorum};

// A plan would overwrite a change to the node's own registries.yaml.
constexpr StepForm registries_on_hub = only_if("manager=hub", {"The plan writes registries.yaml, so make any such change "
    "under registries in cluster.yaml, and apply it.", "drover-hub apply -f cluster.yaml", on_hub, disruptive});
constexpr StepForm registries_in_rancher = only_if("manager=rancher", {"The plan writes registries.yaml, so make any such "
    "change in the cluster's registry settings.", "", in_rancher, disruptive});
constexpr StepForm registries_by_hand = only_if("!manager=hub !manager=rancher", {"A change to "
    "/etc/rancher/{runtime|RUNTIME}/registries.yaml takes effect at a restart.", "systemctl restart --no-block {unit}",
    on_node, disruptive});

constexpr Fault not_found{.code = "image.not-found", .proof = provoked, .outlasts_service = true,
    .title = "The registry does not have the image",
    .explanation = "The registry answered, but knows no such repository or tag.",
    .remedy = {
        {"Check the name and tag, system-default-registry, and the rewrites in registries.yaml. For a private registry, "
         "copy this release's images into it, the system-agent-installer image too."},
        registries_on_hub, registries_in_rancher, registries_by_hand},
    .causes = no_image};

constexpr Fault unauthorized{.code = "image.unauthorized", .proof = provoked, .outlasts_service = true,
    .title = "The registry refuses the credentials",
    .explanation = "The registry answered 401 or 403. Some registries also say so for a repository that does not "
        "exist.",
    .remedy = {
        {"Set auth under configs in registries.yaml, keyed by the endpoint's exact host and port. Check that the "
         "account may pull this repository."},
        registries_on_hub, registries_in_rancher, registries_by_hand},
    .causes = no_image};

constexpr Fault unreachable{.code = "image.unreachable", .proof = provoked, .outlasts_service = true,
    .title = "No registry endpoint can be reached",
    .explanation = "Every mirror and the registry itself failed before giving an answer, so the image cannot be "
        "pulled.",
    .remedy = {
        only_if("case=plain-http", {"In registries.yaml, name it as a mirror with an endpoint that starts with http://."}),
        only_if("!case", {"Give this host a way to the registry (DNS, route, proxy), or name a reachable mirror in "
         "registries.yaml, with http:// if it has no TLS. In an air gap, put the release's image archives in "
         "{data_dir|DATA_DIR}/agent/images, and an instruction's image in /var/lib/rancher/agent/images."}),
        registries_on_hub, registries_in_rancher, registries_by_hand},
    .causes = no_image};

constexpr Fault untrusted{.code = "image.untrusted", .proof = provoked, .outlasts_service = true,
    .title = "The registry's certificate is not trusted",
    .explanation = "The certificate is signed by an unknown CA, is for another name, or has expired.",
    .remedy = {
        {"Set tls.ca_file under configs in registries.yaml, keyed by the endpoint's exact host and port, or add the CA "
         "to the system's trust store and restart the service that pulls. Have a wrong or expired certificate issued "
         "again."},
        registries_on_hub, registries_in_rancher, registries_by_hand},
    .causes = no_image};

constexpr Fault rate_limited{.code = "image.rate-limited", .proof = provoked, .outlasts_service = true,
    .title = "The registry limits this host's pulls",
    .explanation = "The registry answered 429. Docker Hub counts anonymous pulls for each source address. The pull is "
        "tried again.",
    .remedy = {
        {"Wait, or set credentials or a mirror for that registry in registries.yaml."},
        registries_on_hub, registries_in_rancher, registries_by_hand},
    .causes = no_image};

constexpr Fault wrong_platform{.code = "image.wrong-platform", .proof = provoked, .outlasts_service = true,
    .title = "The image is not for this processor",
    .explanation = "The image or binary was built for another architecture or operating system than this host's.",
    .remedy = {{"Compare uname -m with what was copied. Use the release files for this architecture, and mirror images "
        "with all their platforms: skopeo copy --all"}},
    .causes = no_image};

constexpr Fault digest_mismatch{.code = "image.digest-mismatch", .proof = provoked, .outlasts_service = true,
    .title = "Downloaded content does not match its checksum",
    .explanation = "The bytes are cut short or altered, so they were not used.",
    .remedy = {{"Fetch the file or image again from its source, and compare it with the release's sha256sum file. If "
        "it happens again, look at the mirror, cache or proxy in between."}},
    .causes = no_image};

constexpr Fault tarball_tag_mismatch{.code = "image.tarball-tag-mismatch", .proof = provoked,
    .outlasts_service = true, .title = "The archive has the image under another name",
    .explanation = "A local archive holds the image, but with another registry prefix than the one asked for, so it is "
        "not used.",
    .remedy = {{"Make system-default-registry match the names in the archive (leave it unset for docker.io), or save "
        "the archive again with the image tagged as it is asked for."}},
    .can_stall = true,
    .causes = {airgap_missing, not_found, unauthorized, unreachable, plan::instruction_failed, plan::instruction_slow,
        runtime::crash_loop, etcd::no_quorum}};

constexpr Fault archive_invalid{.code = "image.archive-invalid", .proof = provoked, .outlasts_service = true,
    .title = "An archive or image is damaged or unsafe",
    .explanation = "It is cut short, is in no known format, is over a limit, or would write outside its folder. "
        "Nothing of it was kept.",
    .remedy = {{"Copy or push it again from its source, and compare it with the release's sha256sum file. An image "
        "archive must come from docker save, or be an OCI layout."}},
    .causes = no_image};

constexpr Fault registries_invalid{.code = "image.registries-invalid", .proof = provoked, .outlasts_service = true,
    .title = "The registry settings cannot be read",
    .explanation = "registries.yaml, or Docker's config.json, is not valid. No registry was asked with it.",
    .remedy = {
        {"Correct the line that is named. drover reads the file anew for each pull."},
        registries_on_hub, registries_in_rancher, registries_by_hand},
    .causes = no_image};

constexpr Fault reference_invalid{.code = "image.reference-invalid", .proof = provoked, .outlasts_service = true,
    .title = "An instruction's image has no valid name",
    .explanation = "The name is not [REGISTRY/]REPOSITORY[:TAG][@DIGEST], so nothing was looked for.",
    .remedy = {{"Correct the name in the plan. system-default-registry takes a host and port, without https://."}},
    .causes = no_image};

constexpr Fault airgap_missing{.code = "image.airgap-missing", .proof = provoked, .outlasts_service = true,
    .title = "An image is in no local archive, and there is no registry",
    .explanation = "RKE2 needs its runtime and pause images before any pod can start. They are not in the images "
        "folder, and no registry can be reached.",
    .remedy = {
        {"Copy {runtime|the runtime}'s image archive of exactly this release, and the archive for your CNI, to "
         "{data_dir|DATA_DIR}/agent/images, or name a reachable mirror in "
         "/etc/rancher/{runtime|RUNTIME}/registries.yaml."},
        restart_runtime, registries_on_hub, registries_in_rancher},
    .causes = {unreachable, plan::instruction_failed, plan::instruction_slow, runtime::crash_loop, etcd::no_quorum}};

}  // namespace drover::faults::image
