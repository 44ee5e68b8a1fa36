// Running a plan.
#include "model/faults/terms.hpp"

namespace drover::faults::plan {

constexpr Fault invalid{.code = "plan.invalid", .proof = provoked, .blocks = Blocks::plan, .outlasts_service = true,
    .title = "The plan is not valid",
    .explanation = "The plan, or the config in it, cannot be read or would be refused by RKE2. Nothing of it was "
        "written.",
    .remedy = {
        only_if("plan_file", {"Correct {plan_file}, which then runs by itself. A check lists what is wrong with it.",
         "drover plan check {plan_file}"}),
        only_if("!plan_file", {"Correct the key that is named in the cluster's configuration; the server then sends a "
         "new plan.", "", at_manager}),
        only_if("!plan_file !manager=rancher", {"A cluster.yaml or a plan can be checked first, with drover plan check."})},
    .causes = {retries_exhausted}};

constexpr Fault held{.code = "plan.held", .proof = provoked, .blocks = Blocks::plan, .outlasts_service = true,
    .title = "A dangerous plan is held",
    .explanation = "The plan changes the cloud provider, the CNI, cluster-cidr, service-cidr, data-dir, a server's "
        "token or an etcd member's address, goes back or skips a minor version, or founds a cluster where one was "
        "lost. Nothing of it was written, and RKE2 is left as it is.",
    .remedy = {
        {"Undo the change in the cluster's configuration; the next plan then goes ahead by itself. It needs new nodes "
         "or a new cluster.", "", at_manager},
        backup({"Only if it is meant, and the node may be lost, go on: take an etcd snapshot on a server, and copy it "
         "away with the token.", "", in_cluster}),
        {"Apply it here all the same.", "drover approve", on_node, destructive}}};

constexpr Fault risky_change{.code = "plan.risky-change", .severity = warning, .outlasts_service = true,
    .title = "The plan makes a risky change",
    .explanation = "The plan changes a value that a running node does not take in its stride, such as its name, the "
        "cluster's DNS or the CPU manager's policy. It is applied all the same.",
    .remedy = {
        {"Do what the finding says of that value. If it was not meant, undo the change in the cluster's "
         "configuration.", "", at_manager}}};

constexpr Fault restart_pending{.code = "plan.restart-pending", .severity = warning, .proof = provoked,
    .outlasts_service = true, .title = "Plans wait for the agent's restart",
    .explanation = "The file restart-pending is in the interlock folder, as it is while Rancher upgrades the agent. No "
        "plan starts for at most five minutes.",
    .remedy = {
        only_if("!case=stale", {"Wait. If no upgrade of the agent is under way, remove the file.",
         "rm {path|/var/lib/rancher/agent/interlock/restart-pending}"}),
        only_if("case=stale", repair("The file is older than an upgrade takes. Move it aside.", Act::move_aside,
         {"{path}"}))}};

constexpr Fault status_unwritable{.code = "plan.status-unwritable", .proof = stand_in, .outlasts_service = true,
    .title = "The plan's result cannot be reported",
    .explanation = "Rancher's API refuses the write to the plan Secret, most often because its webhook is down. The "
        "report is tried again; the plan is not run again.",
    .remedy = {
        {"On Rancher's own cluster, check the webhook.", "kubectl -n cattle-system get pods -l app=rancher-webhook",
         in_rancher}}};

constexpr Fault secret_missing{.code = "plan.secret-missing", .proof = stand_in, .outlasts_service = true,
    .title = "Rancher has no plan Secret for this machine",
    .explanation = "The Secret that the connection file names does not exist, as after the machine was removed from "
        "Rancher. The node gets no plans; RKE2 keeps running.",
    .remedy = {
        {"Check that Rancher still lists this machine. If it does not, run the registration command again.", "",
         in_rancher}}};

constexpr Fault instruction_failed{.code = "plan.instruction-failed", .proof = provoked, .outlasts_service = true,
    .title = "An instruction of the plan failed",
    .explanation = "A command of the plan ended with an error, and the instructions after it were not run.",
    .remedy = {
        only_if("case=stock", {"Read the instruction's output.", "journalctl -u rancher-system-agent -n 100 --no-pager"}),
        {"Fix what the instruction's last lines name."},
        only_if("!case", retry_plan)},
    .vagueness = 30, .causes = {retries_exhausted}};

constexpr Fault command_not_found{.code = "plan.command-not-found", .proof = provoked, .outlasts_service = true,
    .title = "An instruction's command was not found",
    .explanation = "The command is not on the agent's PATH (exit code 127). Where /usr/local is read-only or a mount "
        "point, RKE2 is installed in /opt/rke2/bin.",
    .remedy = {
        {"Install the command, or add its folder to PATH in the agent's environment file and restart the agent."},
        only_if("!runtime=k3s", {"For RKE2, see where it is.", "find /usr/local/bin /opt -maxdepth 3 -name rke2"})},
    .causes = {instruction_failed}};

constexpr Fault instruction_slow{.code = "plan.instruction-slow", .severity = warning, .outlasts_service = true,
    .title = "An instruction is taking unusually long",
    .explanation = "The command still runs. It has no time limit and is not stopped, since stopping an install or a "
        "restore halfway does more harm. Newer plans wait for it.",
    .remedy = {
        {"See what it waits for, in drover events and among the agent's processes.", "systemctl status {agent}"}},
    .vagueness = 90};

constexpr Fault retries_exhausted{.code = "plan.retries-exhausted", .proof = provoked,
    .blocks = Blocks::plan, .outlasts_service = true,
    .title = "The plan has failed too often to be tried again",
    .explanation = "The plan used up the attempts that the server allows. The node stays as the last attempt left it.",
    .remedy = {
        {"Fix the cause of the last failure."},
        {"Then have the plan tried again.", "drover retry", on_node, disruptive}},
    .vagueness = 40, .causes = {probe::failing}};

constexpr Fault download_failed{.code = "plan.download-failed", .proof = provoked, .outlasts_service = true,
    .title = "A download of the plan failed",
    .explanation = "The server refused the file, or sent one with another checksum. Nothing of the plan was written.",
    .remedy = {
        {"Check kubernetesVersion and artifacts in cluster.yaml, and that the release's files match its checksum "
         "file.", "", on_hub},
        retry_plan}};

constexpr Fault step_failed{.code = "plan.step-failed", .proof = provoked, .outlasts_service = true,
    .title = "A step of the plan failed",
    .explanation = "Writing a file, installing the release or starting its unit failed, or the run was cut short too "
        "often. The steps after it were not taken.",
    .remedy = {{"Fix what the message names."}, retry_plan}};

constexpr Fault record_unreadable{.code = "plan.record-unreadable", .severity = warning, .outlasts_service = true,
    .title = "The record of past plans cannot be read",
    .explanation = "The file is damaged, or from a later release. It was kept under another name. What the server has "
        "on record counts instead, so a hub's current plan runs once more; RKE2 restarts only if its config differs.",
    .remedy = {{"Check the disk that holds /var/lib/drover. After a downgrade, go back to the later release."}}};

constexpr Fault wrong_release{.code = "plan.wrong-release", .proof = provoked, .outlasts_service = true,
    .title = "The release's files are of another version",
    .explanation = "The download matches its sum, but the program in it reports another version than the plan names. "
        "RKE2's files have the same names in every release, so a folder or mirror may hold older ones. The installed "
        "program was not replaced.",
    .remedy = {
        {"Put the files of kubernetesVersion where artifacts points, best in a folder named after that version, and "
         "apply the file again.", "drover-hub apply -f cluster.yaml", on_hub, disruptive}},
    .causes = {retries_exhausted}};

constexpr Fault file_changed{.code = "plan.file-changed", .severity = warning, .proof = provoked,
    .title = "A config file of the plan was changed on the host",
    .explanation = "The file no longer has the values that the plan wrote. They take effect at the runtime's next "
        "start, unless the next plan has replaced them by then.",
    .remedy = {
        {"Undo the change[ in {file}]. If it is meant, make it in the cluster's configuration.", "", at_manager}}};

}  // namespace drover::faults::plan
