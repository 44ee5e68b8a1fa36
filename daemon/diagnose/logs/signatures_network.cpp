// Routes, proxies, names and certificates on the way to a server.
#include <array>

#include "diagnose/logs/signature.hpp"
#include "diagnose/logs/terms.hpp"

namespace drover::diagnose {
namespace {
namespace network_rows {

using enum Weight;

constexpr auto table = std::to_array<Signature>({
    {faults::net::no_default_route, certain, any_component,
     "no default routes found|unable to find default route|select an ip from default routes|"
     "unable to find default v6 route",
     "", "The host has no default route, so no address can be chosen for the node.",
     R"(level=fatal msg="no default routes found in \"/proc/net/route\" or \"/proc/net/ipv6_route\"")",
     "I0302 08:00:01.000000 90 interface.go:432] Looking for default routes with IPv4 addresses"},
    {faults::net::ipv6_disabled, likely, any_component, "[::1]:|tcp [::]:|tcp6 [::",
     R"(connect: network is unreachable|address family not supported|listen tcp6? \[::1\]:\d+: bind: cannot assign)",
     "A component uses IPv6 on this host, which has it turned off.",
     "dial tcp [::1]:6443: connect: network is unreachable", "dial tcp [::1]:6443: connect: connection refused"},
    {faults::net::node_address_missing, certain, any_component,
     "find interface with specified node ip|failed to validate nodeip|unable to find interface|"
     "correct global unicast ip|was enabled but no ipv|find ip for interface|from cloud provider that matches ip|"
     "unable to auto-detect an ipv4",
     R"((?P<reason>(?:failed to find interface|failed to validate nodeip|unable to find interface|interface \S+ )"
     R"(does not|)"
     R"(ipv\d? was enabled but no|cant find ip|failed to get node address from|unable to auto-detect).{0,160}))",
     "The host lacks an address or interface that the node is to use: {reason}",
     R"(level=fatal msg="Failed to start networking: error getting node subnet: failed to find interface )"
     R"(with specified node ip")",
     R"(level=info msg="The interface eth0 with ipv4 address 10.1.0.5 will be used by flannel")"},
    {faults::net::node_address_missing, certain, any_component, "cannot assign requested address",
     R"(listen tcp\d? \[?(?P<address>[^\s\]]+)\]?:(?:23[78]\d|6443|9345|102\d\d): bind)",
     "A component cannot listen on {address}, which is not an address of this host.",
     R"({"level":"fatal","ts":"2025-03-02T08:00:01.000Z","msg":"discovery failed","error":"listen tcp )"
     R"(10.1.0.5:2380: bind: cannot assign requested address"})",
     R"(level=error msg="dial tcp [::1]:2379: connect: cannot assign requested address")"},
    // The unit's check prints nothing when it fails.
    {faults::net::nm_cloud_setup,
     certain,
     component::runtime,
     "control process exited",
     "",
     "The unit refuses to start, because nm-cloud-setup.service is enabled.",
     "sh[811]: + /usr/bin/systemctl is-enabled --quiet nm-cloud-setup.service"
     "\n"
     "systemd[1]: rke2-server.service: Control process exited, code=exited, status=1/FAILURE",
     "sh[811]: Failed to get unit file state for nm-cloud-setup.service: No such file or directory"
     "\n"
     "systemd[1]: rke2-server.service: Control process exited, code=exited, status=1/FAILURE",
     {.after = "--quiet nm-cloud-setup.service"}},
    {faults::net::nm_cloud_setup, certain, component::runtime, "nm-cloud-setup.service", "execstartpre=.*status=1/",
     "The unit refuses to start, because nm-cloud-setup.service is enabled.",
     "Process: 811 ExecStartPre=/bin/sh -xc ! /usr/bin/systemctl is-enabled --quiet nm-cloud-setup.service "
     "(code=exited, status=1/FAILURE)",
     "Process: 811 ExecStartPre=/bin/sh -xc ! /usr/bin/systemctl is-enabled --quiet nm-cloud-setup.service "
     "(code=exited, status=0/SUCCESS)"},
    // Where a proxy refuses CONNECT, Go's whole error is the text of its status.
    {faults::net::no_proxy_gap, likely, any_component,
     "proxyconnect|: forbidden|: service unavailable|: bad gateway|: gateway time|"
     "proxy authentication required|: not found",
     R"((?:get|post|put|patch) https://(?P<address>[^/\s]+:(?:9345|6443|10250|2379|2380)|10\.43\.0\.1:443|)"
     R"([^/\s]+\.svc[^/\s]*)/\S*: (?:proxyconnect|forbidden$|not found$|service unavailable|bad gateway|)"
     R"(gateway time|proxy authentication))",
     "A request to {address}, which is inside the cluster, was sent to the HTTP proxy.",
     R"(level=fatal msg="failed to get CA certs: Get \"https://10.1.0.5:9345/cacerts\": Forbidden")",
     R"(level=error msg="failed to get CA certs: https://10.1.0.5:9345/cacerts: 503 Service Unavailable")"},
    {faults::net::no_proxy_gap, likely, any_component, "failed to do connect handshake",
     R"((?:/(?P<address>[\w.-]+:2379).*)?failed to do connect handshake)",
     "A connection inside the cluster[, to {address},] was sent to the HTTP proxy.",
     R"({"level":"warn","target":"etcd-endpoints://0xc0/10.1.0.5:2379","error":"failed to do connect )"
     R"(handshake, response: HTTP/1.1 403 Forbidden"})",
     R"({"level":"warn","target":"etcd-endpoints://0xc0/10.1.0.5:2379","error":"authentication handshake )"
     R"(failed: EOF"})"},
    {faults::net::proxy_failed,
     likely,
     any_component,
     ": forbidden|: service unavailable|: bad gateway",
     R"((?:get|head) https://(?P<host>[^/\s]+)/(?:v2/\S*|version\S*): (?:forbidden|service unavailable|bad )"
     R"(gateway))",
     "The HTTP proxy refuses to connect to {host}.",
     R"(level=error msg="error while staging: Get \"https://index.docker.io/v2/\": Forbidden")",
     R"(level=error msg="error while staging: GET https://reg.example.org/v2/: unexpected status code 403 )"
     R"(Forbidden")",
     {.blocks_if = terms::system_image}},
    {faults::net::proxy_failed,
     certain,
     any_component,
     "proxyconnect|proxy authentication required|from proxy after connect|could not resolve proxy|"
     "connect tunnel failed",
     R"((?:proxyconnect tcp: dial tcp (?P<address>\S+:\d+):.*)?$)",
     "The HTTP proxy[ at {address}] cannot be reached, or refuses the request.",
     "curl: (56) Received HTTP code 407 from proxy after CONNECT",
     R"(level=info msg="Connecting to proxy" url="wss://10.1.0.5:9345/v1-rke2/connect")",
     {.blocks_if = "/cacerts|kubernetes cluster|curl: |/v3/connect|machine-plan|rancher/|runtime image|sandbox image|"
                   "while staging"}},
    {faults::net::firewall, hint, component::other, "ufw block|_reject: |_drop: ",
     R"(dpt=(?P<port>9345|6443|2379|2380|10250|8472|4789)\b)", "The host's firewall drops packets for port {port}.",
     "Mar 02 08:00:01 n1 kernel: [UFW BLOCK] IN=eth0 SRC=10.1.0.6 DST=10.1.0.5 PROTO=TCP SPT=40112 DPT=9345",
     "Mar 02 08:00:01 n1 kernel: [UFW BLOCK] IN=eth0 SRC=10.1.0.6 DST=10.1.0.5 PROTO=TCP SPT=40112 DPT=23"},
    {faults::net::cidr_overlap, likely, any_component, "overlaps with|conflicts with",
     "(?:cidr|subnet|pool|network).* (?:overlaps|conflicts) with .*(?:host|node|route|interface|network)",
     "A range of the cluster overlaps a network of this host.",
     R"(level=error msg="pod subnet 10.42.0.0/16 overlaps with host network 10.42.7.0/24")",
     R"(level=error msg="volume data conflicts with an earlier mount")"},
    {faults::tls::checksum_mismatch, certain, component::agent, "does not match given --ca-checksum",
     R"((?:checksum \((?P<actual>\w+)\) )?does not match given --ca-checksum(?: \((?P<expected>\w+)\))?)",
     "The server's CA does not match --ca-checksum[: it has {actual}, and the command says {expected}].",
     "[ERROR]  Configured cacerts checksum (1f0a) does not match given --ca-checksum (77be)",
     "[INFO]  Value from https://rancher.example.org/cacerts is an x509 certificate"},
    {faults::tls::checksum_mismatch, certain, component::agent, "but there is no ca certificate configured", "",
     "A CA checksum was given, but the server publishes no CA at /cacerts.",
     "[ERROR]  The environment variable CATTLE_CA_CHECKSUM is set but there is no CA certificate configured at "
     "https://rancher.example.org/cacerts",
     "[INFO]  Successfully downloaded CA certificate"},
    {faults::tls::untrusted, certain, component::agent,
     "with no ca checksum provided|empty while strict verify|error finding root ca|"
     "perhaps --ca-checksum needs|certificate chain is not complete|failed to load system roots",
     "", "There is no CA with which to verify the management server.",
     "[FATAL]  Aborting system-agent installation due to requested strict CA verification with no CA checksum "
     "provided",
     "[INFO]  CA strict verification is set to true"},
    {faults::tls::name_mismatch, certain, component::cluster_agent, "correct dns and/or ip", "",
     "Rancher's certificate is not for the name in its server-url.",
     R"(level=fatal msg="Server certificate does not contain correct DNS and/or IP address entries in the )"
     R"(Subject Alternative Names")",
     R"(level=info msg="Certificate details from https://rancher.example.org")"},
    {faults::tls::expired,
     likely,
     component::cluster_agent,
     "server certificate is not valid, please check",
     "",
     "Rancher's certificate has expired, or this host's clock is wrong.",
     R"(level=fatal msg="Server certificate is not valid, please check if the host has the correct time )"
     R"(configured")",
     R"(level=info msg="Certificate details from https://rancher.example.org")",
     {.unless = "is before"}},
    {faults::tls::name_mismatch,
     certain,
     any_component,
     "certificate is valid for|contain any ip sans|not valid for any names|"
     "no alternative certificate subject name|does not match target host name|legacy common name",
     R"((?:valid for (?P<names>.*), not (?P<host>[\w.:-]+).*)?$)",
     "The server's certificate is not for the name that was dialled[: it is for {names}, not {host}].",
     R"(level=fatal msg="CA cert validation failed: Get \"https://lb.example.org:9345/cacerts\": x509: )"
     R"(certificate is valid for n1, localhost, not lb.example.org")",
     R"(E0302 08:00:01.000000 1 scraper.go:149] "Failed to scrape node" err="x509: certificate is valid for )"
     R"(127.0.0.1, not 10.1.0.6")",
     {.about = terms::any_server, .unless = terms::image_pull}},
    {faults::tls::expired,
     certain,
     component::agent,
     "certificate has expired",
     R"((?:is after (?P<end>[\dTZ:+-]+).*)?$)",
     "The management server's certificate has expired[, on {end}].",
     "curl: (60) SSL certificate problem: certificate has expired",
     "curl: (60) SSL certificate problem: unable to get local issuer certificate",
     {.about = terms::management_server, .unless = terms::image_pull}},
    // The node has its CA from the cluster itself, so here no trust is missing: there are two sets of certificates.
    {faults::runtime::stale_data,
     likely,
     component::runtime,
     "signed by unknown authority",
     R"(candidate authority certificate (?:rke2|k3s|etcd)-|//(?:127\.0\.0\.1|localhost|\[::1\]):(?:9345|6443)/|)"
     R"(/v1-(?:rke2|k3s)/)",
     "The cluster's CA did not sign a certificate that is in use, so that is from another cluster or an earlier "
     "install.",
     R"(level=error msg="CA cert validation failed: Get \"https://127.0.0.1:9345/cacerts\": x509: certificate )"
     R"(signed by unknown authority")",
     R"(level=error msg="CA cert validation failed: Get \"https://lb.example.org:9345/cacerts\": x509: )"
     R"(certificate signed by unknown authority")",
     {.unless = "authenticate the request|probe"}},
    // The stock agent watches only after it has connected once, so the CA was right then.
    {faults::tls::ca_changed, likely, component::agent, "signed by unknown authority",
     "failed to (?:list|watch).*(?:-machine-plan|namespaces/fleet-)",
     "The agent was connected, and now its saved CA no longer verifies the management server.",
     R"(W0302 08:00:01.000000 700 reflector.go:539] failed to list *v1.Secret: Get )"
     R"("https://rancher.example.org/api/v1/namespaces/fleet-default/secrets": x509: certificate signed by )"
     R"(unknown authority)",
     R"(level=fatal msg="error while connecting to Kubernetes cluster: x509: certificate signed by unknown )"
     R"(authority")"},
    {faults::tls::untrusted,
     certain,
     any_component,
     "signed by unknown authority|ssl certificate problem|certificate issuer is not recognized|"
     "server certificate verification failed",
     "",
     "The server's certificate is signed by a CA that this host does not trust.",
     R"(level=fatal msg="error while connecting to Kubernetes cluster: Get )"
     R"(\"https://rancher.example.org/version\": x509: certificate signed by unknown authority")",
     R"(E0302 08:00:01.000000 1 authentication.go:73] "Unable to authenticate the request" err="x509: )"
     R"(certificate signed by unknown authority")",
     {.about = terms::any_server, .unless = terms::image_pull}},
    {faults::net::dns,
     certain,
     any_component,
     "no such host|server misbehaving|could not resolve host|name resolution|tcp: lookup ",
     R"((?:lookup|resolve host:) (?P<host>[\w.-]+)|$)",
     "The server's name[, {host},] does not resolve.",
     "curl: (6) Could not resolve host: rancher.example.org",
     "W0302 08:00:01.000000 1 logging.go:59] dial tcp: lookup tracing.example.org: no such host",
     {.about = terms::any_server, .unless = terms::image_pull}},
    {faults::enroll::no_answer, likely, component::agent, "bytes received",
     R"(operation timed out after \d+ milliseconds with 0)",
     "The management server took the request, and gave no answer in time.",
     "curl: (28) Operation timed out after 60001 milliseconds with 0 bytes received",
     "curl: (28) Connection timed out after 60001 milliseconds"},
    {faults::net::refused,
     likely,
     component::agent,
     "connection refused|t connect to server|not connect to server",
     R"((?:(?:dial tcp|connect to) (?P<address>\S+:\d+|\S+ port \d+).*)?$)",
     "The management server[ at {address}] refuses the connection.",
     R"(level=fatal msg="error while connecting to Kubernetes cluster: Get )"
     R"(\"https://rancher.example.org/version\": dial tcp 10.1.0.2:443: connect: connection refused")",
     "W0302 08:00:01.000000 90 reflector.go:539] failed to list *v1.Secret: dial tcp 127.0.0.1:6443: connect: "
     "connection refused",
     {.about = terms::management_server,
      .unless = R"([: ]9345|[: ]6443|127\.0\.0\.1:\d|curl: \(28\)|v1-(rke2|k3s)|webhook|localhost|/v2/)"}},
    {faults::net::timeout,
     likely,
     component::agent,
     "i/o timeout|timed out|no route to host|network is unreachable|handshake timeout|timeout was reached|"
     "connection timeout|deadline exceeded",
     R"((?:(?:dial tcp|connect to) (?P<address>\S+:\d+|\S+ port \d+).*)?$)",
     "The management server[ at {address}] does not answer.",
     "curl: (28) Failed to connect to rancher.example.org port 443: Connection timed out",
     R"(I0302 08:00:01.000000 90 prober.go:107] "Probe failed" output="dial tcp 10.42.0.9:8080: i/o timeout")",
     {.about = terms::management_server, .unless = "[: ]9345|[: ]6443|v1-(rke2|k3s)|webhook|/v2/"}},
});

}  // namespace network_rows
}  // namespace

std::span<const Signature> network_signatures() {
  return network_rows::table;
}

}  // namespace drover::diagnose
