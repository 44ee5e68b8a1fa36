// The way to other hosts.
#include "model/faults/terms.hpp"

namespace drover::faults::net {

constexpr StepForm restart_service{"Restart {service}.", "systemctl restart --no-block {service}", on_node, disruptive};

constexpr Fault dns{.code = "net.dns", .proof = provoked, .blocks = Blocks::install,
    .title = "A name does not resolve",
    .explanation = "The resolver gave no address for a server that this host needs.",
    .remedy = {
        {"See what the name resolves to.", "getent hosts {host}"},
        {"Fix the name, the DNS record, or the name servers in /etc/resolv.conf."}},
    .causes = {runtime::supervisor_unreachable, enroll::no_answer, image::unreachable, plan::status_unwritable}};

constexpr Fault refused{.code = "net.refused", .proof = provoked, .blocks = Blocks::install,
    .title = "The connection is refused",
    .explanation = "The address answers, but nothing listens on that port, or a firewall rejects the connection.",
    .remedy = {{"Check the address and port, that the service runs there (ss -ltn on that host), and that no firewall "
        "or load balancer rejects this host."}},
    .causes = {enroll::no_answer, image::unreachable, plan::status_unwritable}};

constexpr Fault timeout{.code = "net.timeout", .proof = provoked, .blocks = Blocks::install,
    .title = "The connection gets no answer",
    .explanation = "Packets to the address are dropped or have no route. If connecting works and TLS then hangs, the "
        "path's MTU is the usual cause.",
    .remedy = {
        {"Check that the other host is up, and open the port in each firewall and security group on the way. Nodes "
         "need TCP 6443 and 10250, RKE2's also 9345, and etcd nodes 2379 and 2380."},
        {"If the port is open, the server or a load balancer in front of it may hang. Check those."}},
    .causes = {enroll::no_answer, image::unreachable, plan::status_unwritable}};

constexpr Fault proxy_failed{.code = "net.proxy-failed", .proof = provoked, .blocks = Blocks::install,
    .title = "The proxy does not pass the request",
    .explanation = "The HTTP proxy cannot be reached, wants credentials (407), or refuses this destination.",
    .remedy = {
        {"Check the address in HTTPS_PROXY and HTTP_PROXY, with user:password@ before the host if the proxy wants a "
         "login, and that the proxy allows the destination. If the destination is internal, add it to NO_PROXY."},
        only_if("service=drover", {"They are set in /etc/drover/environment."}),
        only_if("service !service=drover", {"They are set in /etc/systemd/system/{service}.env, or else in "
         "/etc/default/{service}."}),
        only_if("!service", {"A unit takes them from its environment file, and only when it starts."}),
        only_if("manager=rancher", {"If the cluster's agent environment variables have them, correct them there too.", "",
         in_rancher, disruptive}),
        only_if("service", restart_service)},
    .causes = {runtime::supervisor_unreachable, enroll::no_answer, image::unreachable, plan::status_unwritable}};

constexpr Fault proxy_missing{.code = "net.proxy-missing", .proof = provoked, .blocks = Blocks::install,
    .title = "The service runs without the proxy that the shell uses",
    .explanation = "A proxy is set for logins, but systemd units do not inherit it, so the service tries to connect "
        "directly.",
    .remedy = {
        only_if("service=drover", {"Set HTTP_PROXY, HTTPS_PROXY and NO_PROXY in /etc/drover/environment."}),
        only_if("service=drover", restart_service),
        only_if("service !service=drover !manager=hub", {"Set HTTP_PROXY, HTTPS_PROXY and NO_PROXY in "
         "/etc/default/{service}."}),
        only_if("service !service=drover !manager=hub", restart_service),
        only_if("service !service=drover manager=hub", {"Set HTTP_PROXY, HTTPS_PROXY and NO_PROXY under agentEnvVars in "
         "cluster.yaml, and apply it.", "drover-hub apply -f cluster.yaml", on_hub, disruptive}),
        only_if("!service", {"Put HTTP_PROXY, HTTPS_PROXY and NO_PROXY in "
         "{environment_file|the unit's environment file} (under Rancher, in the cluster's agent environment variables), "
         "and restart the unit.", "", on_node, disruptive})},
    .causes = {dns, timeout, refused}};

constexpr Fault no_proxy_gap{.code = "net.no-proxy-gap", .blocks = Blocks::install,
    .title = "Cluster traffic is sent to the proxy",
    .explanation = "NO_PROXY does not cover the cluster's own addresses, so requests between nodes go to a proxy that "
        "cannot reach them.",
    .remedy = {
        {"Add the nodes' networks, the pod and service ranges, 127.0.0.0/8, localhost, .svc and .cluster.local to "
         "NO_PROXY in {environment_file|the unit's environment file}."},
        only_if("manager=rancher", {"Make the same change in the cluster's agent environment variables, or the next plan "
         "undoes it.", "", in_rancher, disruptive}),
        restart_runtime},
    .causes = {proxy_failed, timeout, etcd::learner_stuck}};

constexpr Fault no_default_route{.code = "net.no-default-route", .proof = provoked, .blocks = Blocks::install,
    .title = "The host has no default route",
    .explanation = "RKE2 and K3s pick the node's address from the default route, and kube-proxy needs one to route "
        "service addresses.",
    .remedy = {
        {"Add a default route, and make it permanent in the host's network settings."},
        // Kubernetes takes an IPv4 route without a gateway, and skips such a route for IPv6.
        only_if("!case", {"In an air gap it needs no gateway. Put it on the interface that reaches the other nodes, "
         "since the node takes that one's address.", "ip route add default dev {device} metric 1000"}),
        only_if("case=ipv6", {"In an air gap its gateway need not exist. Name an unused address on the network of the "
         "other nodes."}),
        only_if("case=no-network", {"If this host has a network, bring that up instead. Only a cluster of one host "
         "without any can use a dummy interface, whose address the node then takes.",
         "ip link add dummy0 type dummy && ip link set dummy0 up && ip addr add 203.0.113.254/31 dev dummy0 && ip "
         "route add default via 203.0.113.255 dev dummy0 metric 1000"})},
    .causes = {runtime::crash_loop, etcd::no_quorum, dns, timeout, refused}};

constexpr Fault cidr_overlap{.code = "net.cidr-overlap", .severity = warning, .proof = provoked,
    .blocks = Blocks::install, .title = "A host network overlaps the pod or service range",
    .explanation = "A route of this host lies inside cluster-cidr or service-cidr (by default 10.42.0.0/16 and "
        "10.43.0.0/16), so traffic for one goes to the other.",
    .remedy = {
        {"For a new cluster, choose a cluster-cidr and service-cidr that the site does not use. A running cluster "
         "cannot change them: move the host's network instead.", "", on_node, disruptive}},
    .can_stall = true, .causes = {timeout, node::cluster_agent_unreachable}};

constexpr Fault firewall{.code = "net.firewall", .severity = warning, .blocks = Blocks::install,
    .title = "A host firewall is active",
    .explanation = "firewalld or ufw runs on this host. It may block the cluster's ports, and firewalld conflicts with "
        "the rules that the CNI writes.",
    .remedy = {
        {"Allow the cluster's traffic: TCP 6443, 10250 and 2379-2381, under RKE2 also 9345, the CNI's port (UDP 8472 or "
         "4789), and all from the pod and service ranges."},
        only_if("firewall=ufw", {"Or, only where another firewall protects the host, turn this one off.",
         "ufw disable", on_node, disruptive}),
        only_if("!firewall=ufw", {"Or, only where another firewall protects the host, turn this one off.",
         "systemctl disable --now {firewall}", on_node, disruptive})},
    .can_stall = true, .causes = {etcd::learner_stuck, etcd::no_quorum, node::cluster_agent_unreachable}};

constexpr Fault nm_cloud_setup{.code = "net.nm-cloud-setup", .proof = stand_in, .blocks = Blocks::install,
    .title = "nm-cloud-setup is enabled",
    .explanation = "In older NetworkManager releases it adds routing rules that break pod traffic. So RKE2 before "
        "v1.32.11, v1.33.7 and v1.34.3 refuses to start while it is enabled, as does a K3s whose install script is "
        "from before September 2025.",
    .remedy = {
        repair("Disable it.", Act::run, {"systemctl", "disable", "--now", "{units...|nm-cloud-setup.service,nm-cloud-setup.timer}"}),
        {"Then reboot, to drop the rules that it has added.", "", on_node, disruptive}},
    .causes = {runtime::crash_loop, etcd::no_quorum}};

constexpr Fault node_address_missing{.code = "net.node-address-missing", .proof = provoked,
    .title = "node-ip is not an address of this host",
    .explanation = "No interface has the address that the node advertises, as when it is a proxy's or a NAT gateway's, "
        "or DHCP has given it away. The Node may look Ready, but etcd cannot listen there, and nothing reaches the "
        "kubelet.",
    .remedy = {
        {"If the host had the address[ {address}], give it back."},
        only_if("!member=no !member=new", {"An etcd member cannot move to another address: it would have to join anew."}),
        only_if("!member=yes !manager=hub !manager=rancher", {"Otherwise set node-ip to an address that the host has"
         "[, such as {own_address},]", "", in_config}),
        only_if("!member=yes manager !manager=none", {"Otherwise join again with an --internal-address that the host has"
         "[, such as {own_address}].", "", on_node, disruptive})},
    .causes = {runtime::crash_loop, etcd::no_quorum, etcd::not_a_member, node::not_ready, probe::failing}};

constexpr Fault address_unreachable{.code = "net.address-unreachable", .severity = warning, .proof = provoked,
    .title = "Other nodes cannot reach this server's address",
    .explanation = "The server runs, but nodes that are to join through it get no answer at the address that it "
        "advertises. The fault may also be a firewall on their side.",
    .remedy = {
        {"Open the supervisor's port to the other nodes, and give them a route to {address|it}."},
        backup({"Only if that is the wrong network, go on: take an etcd snapshot on this server, and copy it away."}),
        {"Remove this server, and join it with another --internal-address.", "", on_hub, destructive}}};

constexpr Fault ipv6_disabled{.code = "net.ipv6-disabled", .proof = provoked,
    .title = "IPv6 is turned off, and the node needs it",
    .explanation = "A component cannot open an IPv6 socket or use an IPv6 address, because the kernel has IPv6 "
        "disabled. In a cluster whose first range is IPv6, the components listen on ::1.",
    .remedy = {
        only_if("!case", {"See how it is turned off.",
         "grep -o 'ipv6.disable=1' /proc/cmdline; sysctl net.ipv6.conf.lo.disable_ipv6"}),
        {"If the cluster is not meant to use IPv6, correct cluster-cidr, service-cidr, node-ip or the bind address, and "
         "do not go on."},
        only_if("!case", {"Take that out of the kernel's command line and reboot, or out of /etc/sysctl.d and set it to "
         "0.", "", on_node, disruptive}),
        only_if("case=kernel", {"Take ipv6.disable=1 out of the kernel's command line, and reboot.", "", on_node,
         disruptive}),
        only_if("case=sysctl", repair("Turn IPv6 on.", Act::set_sysctls,
         {"net.ipv6.conf.all.disable_ipv6=0", "net.ipv6.conf.default.disable_ipv6=0", "net.ipv6.conf.lo.disable_ipv6=0"})),
        only_if("case=sysctl", repair("Keep it on after the next boot.", Act::add_lines, {sysctl_file,
         "net.ipv6.conf.all.disable_ipv6=0", "net.ipv6.conf.default.disable_ipv6=0", "net.ipv6.conf.lo.disable_ipv6=0"}))},
    .refuted_by = runtime_up,
    .causes = {runtime::crash_loop, etcd::no_quorum, etcd::unresponsive, probe::failing, node_address_missing}};

}  // namespace drover::faults::net
