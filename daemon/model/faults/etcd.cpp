// The etcd member that a server runs.
#include "model/faults/terms.hpp"

namespace drover::faults::etcd {

// A reset deletes RKE2's static pods before it looks at server:, and then refuses if that is set. The unit's own
// flags do not reach a command that is run by hand.
constexpr StepForm reset_members{"Make this server the only member. The command ends by itself.",
    "{program} server --cluster-reset --server= --data-dir={data_dir}[ --node-ip={unit_node_ip}]"
    "[ --node-name={unit_node_name}]", on_node, destructive};

// Joining anew, on a server that has no manager. Only server: keeps it from founding an empty cluster.
constexpr std::string_view can_rejoin = "manager=none joins=yes !case=alone";
constexpr StepForm stop_to_rejoin = backup({"To join anew, which needs the other servers to have quorum, stop this one "
    "and copy its data.", stop_and_copy_server, on_node, disruptive});
constexpr StepForm stop_pods{"Stop its pods too, since those of etcd and the control plane outlive the unit.",
    "RKE2_DATA_DIR={data_dir} {program}-killall.sh", on_node, disruptive};
constexpr StepForm stop_pods_to_rejoin = only_if("manager=none joins=yes !case=alone runtime=rke2", stop_pods);
constexpr StepForm remove_member{"Delete its Node, which removes its old member.",
    "kubectl delete node {this_node} --ignore-not-found", in_cluster, destructive};
constexpr StepForm move_member_aside{"Move the member's data aside.",
    "mv {data_dir}/server/db/etcd {data_dir}/server/db/etcd-old-$(date +%s)", on_node, destructive};
constexpr StepForm name_a_server{"This server's config names no other one, so without its data it would found a second, "
    "empty cluster. If other servers are up, set server: to https://ONE-OF-THEM:{join_port|PORT} and token: to the "
    "content of {data_dir|DATA_DIR}/server/token. Then run drover why again, for the steps to join anew."};
// A node without its etcd cannot report that its pods have ended, so a drain would never finish. The hub drains no
// node that is offline, and unlike --force, that keeps its check of the quorum.
constexpr std::string_view under_hub = "manager=hub !case=alone";
constexpr StepForm stop_pods_under_hub = only_if("manager=hub !case=alone runtime=rke2", stop_pods);
constexpr StepForm go_offline{"Stop drover, so that the hub does not wait for a drain that this node cannot finish.",
    "systemctl stop {agent}", on_node, disruptive};
constexpr StepForm remove_on_hub{"Remove it on the hub. If the hub refuses, do not go on.",
    "drover-hub node remove {this_node}", on_hub, destructive};
constexpr StepForm purge_to_rejoin{"Purge drover, and let it uninstall the runtime. Then run a join command with the "
    "same roles.", "drover leave --purge", on_node, destructive};
constexpr StepForm restore_from_elsewhere{"Only if this is the only etcd node, give drover-hub snapshot restore a "
    "fetched file or a name from drover-hub snapshot list, and do not go on.", "", on_hub, destructive};
constexpr std::string_view under_rancher = "manager=rancher !case=alone";
constexpr StepForm delete_in_rancher{"Delete its machine in Rancher, and wait until it has gone.", "", in_rancher,
    destructive};
constexpr StepForm uninstall_to_rejoin{"Uninstall the runtime. Then run the registration command with the same roles.",
    "[RKE2_DATA_DIR={moved_data_dir} K3S_DATA_DIR={moved_data_dir} ]{uninstaller}", on_node, destructive};

constexpr Fault not_a_member{.code = "etcd.not-a-member", .proof = stand_in,
    .title = "This server is not the etcd member that the cluster knows",
    .explanation = "Its address or name has changed, or it was removed from the cluster. Its data is still on disk.",
    .remedy = {
        {"If the address has changed, give the host back its old one[, {old_address}], or set node-ip to it if the "
         "host still has it. That loses nothing.", "", on_node, disruptive},
        only_if("!manager", {"Otherwise run drover why on that server, since the way back depends on its config. Do not "
         "remove its data before: a server without server: would then found a second, empty cluster."}),
        only_if("manager case=alone", backup({"To keep the new address on the cluster's only member, stop it and copy "
         "its data.", stop_and_copy_server, on_node, disruptive})),
        only_if("manager case=alone runtime=rke2", stop_pods),
        only_if("manager case=alone", reset_members),
        only_if("manager case=alone", start_runtime),
        only_if("manager=none !joins=yes !case=alone", name_a_server),
        only_if(can_rejoin, stop_to_rejoin),
        stop_pods_to_rejoin,
        only_if(can_rejoin, remove_member),
        only_if(can_rejoin, move_member_aside),
        only_if(can_rejoin, start_runtime),
        only_if("manager !manager=none !case=alone", stop_to_rejoin),
        stop_pods_under_hub,
        only_if(under_hub, go_offline),
        only_if(under_hub, remove_on_hub),
        only_if(under_hub, purge_to_rejoin),
        only_if(under_rancher, delete_in_rancher),
        only_if(under_rancher, uninstall_to_rejoin)},
    .refuted_by = etcd_up, .causes = {no_quorum}};

constexpr Fault learner_stuck{.code = "etcd.learner-stuck", .title = "An etcd learner blocks further joins",
    .explanation = "etcd takes one new member at a time. One was added but has not caught up, most often because the "
        "others cannot reach it on port 2380.",
    .remedy = {
        {"Wait if another server is joining. Otherwise open TCP 2379 and 2380 both ways between the learner "
         "and the other servers."},
        {"Nothing has to be removed by hand: the leader drops a learner that has made no progress for five minutes."}},
    .refuted_by = etcd_up, .causes = {no_quorum}};

constexpr Fault no_quorum{.code = "etcd.no-quorum", .proof = provoked, .title = "etcd has no quorum",
    .explanation = "Half or more of the members are down or cannot reach each other, so there is no leader and the API "
        "does not work. Running containers and the data are not affected.",
    .remedy = {
        {"Start the other etcd servers, and check TCP 2379 and 2380 between them. That loses nothing."},
        only_if("!case=learner", backup({"Only if they are lost for good, go on, on one survivor alone: stop it and "
         "copy its data.", stop_and_copy_server, on_node, disruptive})),
        only_if("!case=learner manager=rancher", {"In Rancher, delete the lost machines and restore the newest "
         "snapshot.", "", in_rancher, destructive}),
        only_if("!case=learner !manager=rancher", reset_members),
        only_if("!case=learner !manager=rancher", start_runtime),
        only_if("!case=learner manager=hub", {"Remove each of the other etcd nodes with drover-hub node remove "
         "--force, and join new ones.", "", on_hub, destructive}),
        only_if("!case=learner !manager=hub !manager=rancher", {"Delete the Nodes of the other etcd servers. Before "
         "one of them starts again, set its server: to this one, and only then move its server/db aside.", "",
         in_cluster, destructive})},
    .refuted_by = etcd_up, .causes = {unresponsive, runtime::crash_loop}};

// RKE2 clears the alarm as soon as an etcd answers, which can be the old pod with the old quota. K3s has no such pod.
constexpr StepForm clear_alarm_again{"An old etcd pod can raise the alarm again before it is replaced. If this finding "
    "remains once every etcd has the new quota, do not raise it further. Restart each etcd server once more, in turn, "
    "with systemctl restart --no-block rke2-server.", "", on_node, disruptive};

constexpr Fault no_space{.code = "etcd.no-space", .proof = provoked, .title = "etcd's database has reached its quota",
    .explanation = "etcd refuses writes until its NOSPACE alarm is cleared. The limit is quota-backend-bytes, not the "
        "disk. Reads still work.",
    .remedy = {
        {"Take a snapshot.", "{program} etcd-snapshot save --data-dir={data_dir}"},
        {"A server defragments its database and clears its own alarm when it starts. None is healthy until all have "
         "done so. Between servers, wait only until etcd runs again."},
        only_if("manager=rancher", {"Rancher would wait for the first one to be healthy. So on each etcd server in turn, "
         "raise the quota in a file of your own, and restart it. Delete that file when you change the cluster's config.",
         "printf 'etcd-arg+:\\n- quota-backend-bytes=%s\\n' {quota|8589934592} > "
         "/etc/rancher/{runtime}/config.yaml.d/99-etcd-quota.yaml && systemctl restart --no-block {unit}", on_node,
         disruptive}),
        only_if("manager=rancher !runtime=k3s", clear_alarm_again),
        {"For every etcd server, add quota-backend-bytes={quota|8589934592} to etcd-arg", "", in_config},
        only_if("manager=hub", {"The rollout halts at the first server. Let each of the other etcd nodes go ahead in "
         "turn, with drover-hub node approve NAME --out-of-turn. The rollout may reach the last one by itself, and the "
         "hub then answers that it has no change to wait for.", "", on_hub, disruptive}),
        only_if("!manager=rancher !runtime=k3s", clear_alarm_again),
        {"Then find out what fills it. Events and reports that pile up are usual.",
         "kubectl get --raw /metrics | grep -E '^apiserver_(storage|resource)_objects' | sort -g -k 2 | tail",
         in_cluster}},
    .refuted_by = etcd_up, .causes = {runtime::crash_loop}};

constexpr Fault slow_disk{.code = "etcd.slow-disk", .severity = warning, .title = "etcd's disk is too slow",
    .explanation = "Syncing the log takes so long that requests time out and leaders, also those of the controllers, "
        "lose their leases.",
    .remedy = {
        {"See how long the host waits for its disks.", "vmstat 5 3"},
        {"Put {data_dir|DATA_DIR}/server/db on an SSD that nothing else keeps busy.", "", on_node, disruptive}},
    .refuted_by = nothing, .can_stall = true, .causes = {no_quorum}};

constexpr Fault data_corrupt{.code = "etcd.data-corrupt", .proof = provoked,
    .title = "This member's etcd data is damaged",
    .explanation = "etcd cannot read its log, snapshot or database, most often after lost power or a full or failing "
        "disk. The other members have their own copies.",
    .remedy = {
        {"Check the disk first.", "journalctl -k -p err -n 50 --no-pager"},
        only_if("!manager", {"Then run drover why on that server, since the way back depends on its config: one of "
         "several joins anew, and a cluster's only server is restored from a snapshot. Do not remove its data "
         "before: a server without server: would then found a second, empty cluster."}),
        only_if("manager=none !joins=yes", name_a_server),
        only_if("manager=none !joins=yes !snapshot", {"If it is the cluster's only server, it needs a snapshot, and "
         "there is none in its folder. Fetch one from your backup to there, and run drover why again."}),
        only_if("manager=none !joins=yes snapshot", backup({"Only if it is the cluster's only server, go on: stop it "
         "and copy its data.", stop_and_copy_server, on_node, disruptive})),
        only_if("manager=none !joins=yes snapshot", {"Restore the newest snapshot. What has changed since is lost.",
         "{program} server --cluster-reset --cluster-reset-restore-path={snapshot} --etcd-s3=false --server= "
         "--data-dir={data_dir}[ --node-ip={unit_node_ip}][ --node-name={unit_node_name}]", on_node, destructive}),
        only_if("manager=none !joins=yes snapshot", start_runtime),
        only_if(can_rejoin, stop_to_rejoin),
        stop_pods_to_rejoin,
        only_if(can_rejoin, remove_member),
        only_if(can_rejoin, move_member_aside),
        only_if(can_rejoin, start_runtime),
        only_if("manager=rancher", {"If this is the only etcd node, restore a snapshot[, such as {snapshot},] "
         "and do not go on.", "", at_manager, disruptive}),
        only_if(under_rancher, stop_to_rejoin),
        only_if("manager=hub", backup({"Stop it and copy its data.", stop_and_copy_server, on_node, disruptive})),
        only_if("manager=hub !joins=yes snapshot_name", {"Only if this is the only etcd node, restore its newest "
         "snapshot, and do not go on. What has changed since is lost.", "drover-hub snapshot restore {snapshot_name}",
         on_hub, destructive}),
        only_if("manager=hub !joins=yes !snapshot_name", restore_from_elsewhere),
        only_if("manager=hub joins=yes", restore_from_elsewhere),
        stop_pods_under_hub,
        only_if(under_hub, go_offline),
        only_if(under_hub, remove_on_hub),
        only_if(under_hub, purge_to_rejoin),
        only_if(under_rancher, delete_in_rancher),
        only_if(under_rancher, uninstall_to_rejoin)},
    .refuted_by = etcd_up, .causes = {no_quorum, unresponsive, runtime::crash_loop}};

constexpr Fault unresponsive{.code = "etcd.unresponsive", .proof = provoked,
    .title = "This server's own etcd does not answer",
    .explanation = "It has not started, or it holds its port and hangs. The server waits for it. The other members "
        "have their own copies of the data.",
    .remedy = {
        only_if("case=stopped", repair("Unless it was stopped on purpose, let it continue.", Act::run,
         {"kill", "-CONT", "{pid}"})),
        only_if("case=silent", {"See whether the host waits for a disk, or is short of CPU or memory. If so, put that "
         "right first.", "vmstat 1 3"}),
        only_if("!case=stopped runtime=k3s", read_k3s_journal),
        only_if("!case=stopped !runtime=k3s", {"Read the end of etcd's log. If there is none, the kubelet has not "
         "started etcd.", "tail -n 50 /var/log/pods/kube-system_etcd-*/etcd/*.log"}),
        only_if("case=silent pid", {"If it stays silent, end it. It is started again, and has lost nothing that it "
         "had confirmed.", "kill -KILL {pid}", on_node, disruptive}),
        only_if("!case !runtime=k3s", read_kubelet_log),
        only_if("!case", ask_for_help)},
    .refuted_by = etcd_up, .vagueness = 5, .causes = {runtime::crash_loop, node::api_unreachable}};

}  // namespace drover::faults::etcd
