// Why RKE2 or K3s does not start, or cannot join.
#include <array>

#include "diagnose/logs/signature.hpp"
#include "diagnose/logs/terms.hpp"

namespace drover::diagnose {
namespace {
namespace runtime_rows {

using enum Weight;

constexpr auto table = std::to_array<Signature>({
    {faults::runtime::node_password_rejected, certain, component::runtime,
     "node password rejected|node password validation failed|kubelet.crt: 403|node.crt: 403|verify local node password",
     "", "The cluster already knows this node's name, with another node password.",
     R"(level=info msg="Waiting to retrieve agent configuration; server is not ready: Node password )"
     R"(rejected, duplicate hostname or contents of '/etc/rancher/node/password' may not match")",
     R"(level=info msg="Node password verified locally for node n1")"},
    // On a server, this is about the node that asks.
    {faults::runtime::node_password_rejected, hint, component::runtime,
     "unable to verify password for node|unable to verify hash for node",
     R"(for node (?P<node>[\w.-]+).*hash does not match)",
     "This server refuses the node {node}, whose name it knows with another node password.",
     R"(level=error msg="unable to verify password for node w1: hash does not match")",
     R"(level=warning msg="unable to verify password for node w1: Internal error occurred")"},
    {faults::runtime::node_password_rejected,
     likely,
     component::runtime,
     "node password not set",
     "",
     "A node sends no password, as when its /etc/rancher/node/password is empty.",
     R"(level=error msg="Sending HTTP/1.1 400 response to 127.0.0.1:40112: node password not set")",
     R"(level=error msg="Sending HTTP/1.1 400 response to 10.1.0.9:40112: node password not set")",
     {.blocks_if = R"(^node password|127\.0\.0\.1|\[::1\]|not ready)"}},
    {faults::runtime::node_password_rejected, certain, component::runtime, "duplicate node name found", "",
     "etcd already has a member with this node's name.",
     R"(level=fatal msg="etcd cluster join failed: duplicate node name found, please use a unique name for )"
     R"(this node")",
     R"(level=info msg="Adding member n2-1f0a=https://10.1.0.6:2380 to etcd cluster")"},
    {faults::runtime::stale_data, certain, component::runtime,
     "encrypted with different token|bootstrap data already found|cipher: message authentication failed", "",
     "The datastore was made with another token than the one that is configured now.",
     R"(level=fatal msg="starting kubernetes: preparing server: bootstrap data already found and encrypted )"
     R"(with different token")",
     R"(level=info msg="Reconciling bootstrap data between datastore and disk")"},
    {faults::runtime::stale_data,
     certain,
     component::runtime,
     "newer than datastore",
     R"((?:(?P<path>/\S+?),? (?:.* )?)?newer than datastore)",
     "Files in data-dir differ from the cluster's own copies, and are newer[: {path}].",
     R"(level=fatal msg="/var/lib/rancher/rke2/server/cred/passwd newer than datastore and could cause a )"
     R"(cluster outage")",
     R"(level=info msg="Updating bootstrap data on disk from datastore")",
     {.detail = "case=newer-files"}},
    {faults::runtime::stale_data, certain, component::runtime, "no bootstrap data found in datastore", "",
     "The datastore has no keys for this token: it is another cluster's, or has lost data.",
     R"(level=fatal msg="failed to reconcile with local datastore: no bootstrap data found in datastore")",
     R"(level=info msg="Saving cluster bootstrap data to datastore")"},
    {faults::runtime::stale_data,
     likely,
     component::runtime,
     "multiple bootstrap keys|invalid hash: |encryption hash",
     "multiple bootstrap|invalid hash|does not match",
     "The datastore holds keys that do not fit this server's.",
     R"(level=fatal msg="preparing server: found multiple bootstrap keys in storage")",
     R"(level=warning msg="found multiple bootstrap keys in storage")",
     {.from = "fatal"}},
    {faults::runtime::stale_data,
     likely,
     component::runtime,
     "error loading key from|failed to find any pem data",
     R"(loading key from (?P<path>/\S+): |$)",
     "A key or certificate in data-dir is empty or damaged[: {path}].",
     R"(level=info msg="Waiting to retrieve agent configuration; server is not ready: error loading key from )"
     R"(/a.key: <nil>")",
     R"(level=error msg="secret shop/web: tls: failed to find any PEM data in key input")",
     {.about = "agent configuration|preparing server|configure agent", .unless = "permission denied"}},
    {faults::runtime::stale_data, passing, any_component,
     "tried to read encrypted data|no matching prefix found|no matching key was found|invalid padding on input", "",
     "The API server cannot decrypt Secrets, since its encryption keys are not those that the data was written with.",
     "E0302 08:00:01.000000 1 cacher.go:478] unable to transform key: identity transformer tried to read encrypted "
     "data",
     R"(level=info msg="Secrets encryption is enabled")"},
    {faults::runtime::stale_data, passing, component::etcd, "cluster id mismatch", "request sent was ignored",
     "The members that this one calls belong to another etcd cluster.",
     R"({"level":"warn","ts":"2025-03-02T08:00:01.000Z","msg":"request sent was ignored by remote peer due to )"
     R"(cluster ID mismatch"})",
     R"({"level":"warn","ts":"2025-03-02T08:00:01.000Z","msg":"request cluster ID mismatch"})"},
    // A healthy member says this of a former peer that still calls it.
    {faults::runtime::stale_data, hint, component::etcd, "cluster id mismatch", "",
     "A member of another etcd cluster calls this one. The stale data is on the host that calls.",
     R"({"level":"warn","ts":"2025-03-02T08:00:01.000Z","msg":"request cluster ID )"
     R"(mismatch","local-member-cluster-id":"1f0a"})",
     R"({"level":"info","ts":"2025-03-02T08:00:01.000Z","msg":"starting local member","cluster-id":"1f0a"})"},
    // Between the programs of one cluster, all certificates come from its own CAs.
    {faults::runtime::stale_data, likely, component::runtime, "signed by unknown authority",
     R"(https://(?:127\.0\.0\.1|localhost):644[34]/api|:6443/apis?/\S*(?:nodes|leases)|:2379.*authentication )"
     R"(handshake failed|rejected )"
     R"(connection|:2380)",
     "The node's programs do not trust each other's certificates, so some are from another cluster or an earlier "
     "install.",
     R"({"level":"warn","ts":"2025-03-02T08:00:01.000Z","msg":"rejected connection","error":"x509: )"
     R"(certificate signed by unknown authority"})",
     R"(E0302 08:00:01.000000 1 authentication.go:73] "Unable to authenticate the request" err="x509: )"
     R"(certificate signed by unknown authority")"},
    // Any client may bring such a certificate.
    {faults::runtime::stale_data, hint, component::runtime, "unable to authenticate the request",
     "signed by unknown authority", "A client's certificate is from another cluster or an earlier install.",
     R"(E0302 08:00:01.000000 1 authentication.go:73] "Unable to authenticate the request" err="x509: )"
     R"(certificate signed by unknown authority")",
     R"(E0302 08:00:01.000000 1 authentication.go:73] "Unable to authenticate the request" err="invalid bearer )"
     R"(token")"},
    {faults::runtime::stale_data,
     likely,
     component::runtime,
     "private key does not match public key",
     "",
     "A certificate and its key in data-dir are not a pair, so one is from an earlier install.",
     R"(level=fatal msg="preparing server: tls: private key does not match public key")",
     R"(level=error msg="secret shop/web: tls: private key does not match public key")",
     {.from = "fatal"}},
    {faults::runtime::config_mismatch, certain, component::runtime, "critical configuration mismatched",
     R"(mismatched: (?P<key>[\w -]+))", "This server may not join: its value for {key} is not the cluster's.",
     R"(level=warning msg="critical configuration mismatched: ClusterDNSs.slice[0].slice[13]")",
     R"(level=info msg="Validating critical configuration with the server")"},
    {faults::runtime::config_mismatch, likely, component::runtime,
     "critical configuration v|server configuration: crit", "",
     "This server may not join: one of its critical values is not the cluster's.",
     R"(level=fatal msg="starting kubernetes: preparing server: failed to validate server configuration: )"
     R"(critical configuration value mismatch between servers")",
     R"(level=fatal msg="starting kubernetes: preparing server: failed to validate server configuration: )"
     R"(EOF")"},
    {faults::runtime::wrong_port,
     certain,
     component::runtime,
     "/cacerts|:6443/v1-rke2/",
     "/cacerts: (?:40[134]|http: server gave http response|tls: first record)|:6443/v1-rke2/",
     "What answers at the join address[, {server},] is not the supervisor. Most often it is the API server.",
     R"(level=error msg="failed to get CA certs: https://127.0.0.1:6444/cacerts: 401 Unauthorized")",
     R"(level=error msg="https://127.0.0.1:6444/v1-rke2/config: 401 Unauthorized")",
     {.unless = "^curl"}},
    {faults::runtime::wrong_port, likely, component::runtime, "rke2-agent-load-balancer",
     R"((?:-> \[?|: )(?P<address>[^\s\]\[]+:6443))",
     "This node joins through {address}, but RKE2's supervisor listens on port 9345.",
     R"(level=info msg="Adding server to load balancer rke2-agent-load-balancer: 10.1.0.5:6443")",
     R"(level=info msg="Adding server to load balancer rke2-api-server-agent-load-balancer: 10.1.0.5:6443")"},
    // A load balancer in front of the servers may use any port, so this matters only if they cannot be reached.
    {faults::runtime::wrong_port,
     hint,
     component::runtime,
     "rke2-agent-load-balancer",
     R"((?:-> \[?|: )(?P<address>[^\s\]\[]+:\d+)(?:\]|$))",
     "This node joins through {address}, but RKE2's supervisor listens on port 9345.",
     R"(level=info msg="Running load balancer rke2-agent-load-balancer 127.0.0.1:6444 -> [10.1.0.5:9435]")",
     R"(level=info msg="Running load balancer k3s-agent-load-balancer 127.0.0.1:6444 -> [10.1.0.5:6443]")",
     {.unless = ":9345"}},
    {faults::runtime::wrong_port,
     hint,
     component::runtime,
     "k3s-agent-load-balancer",
     R"((?:-> \[?|: )(?P<address>[^\s\]\[]+:9345))",
     "This node joins through {address}, but K3s listens on port 6443.",
     R"(level=info msg="Adding server to load balancer k3s-agent-load-balancer: 10.1.0.5:9345")",
     R"(level=info msg="Adding server to load balancer k3s-agent-load-balancer: 10.1.0.5:6443")",
     {.detail = "case=k3s"}},
    {faults::runtime::token_mismatch, certain, component::runtime,
     "token ca hash does not match|token does not match the server", "",
     "The CA hash in the token is not that of the cluster that this node joins[ ({server})].",
     R"(level=error msg="token CA hash does not match the Cluster CA certificate hash: 1f0a != 77be")",
     R"(level=warning msg="Cluster CA certificate is not trusted by the host CA bundle, but the token does )"
     R"(not include a CA hash")"},
    {faults::runtime::token_mismatch,
     certain,
     component::runtime,
     "401 unauthorized|not authorized|cluster data: forbidden|bootstrap: 403|token is not valid|"
     "failed to normalize|invalid token ca hash|invalid token format|token must not be empty",
     R"(/v1-(?:rke2|k3s)/\S+: 401|(?:configuration|bootstrap|preparing server|credentials|validate).*(?:not )"
     R"(authorized|: 401 unauthorized$)|^token is not valid|cluster data: forbidden|bootstrap: 403|normalize )"
     R"((?:server )"
     R"()?token|invalid token (?:ca hash|format)|token must not be empty)",
     "The cluster does not accept this node's token.",
     R"(level=info msg="Waiting to retrieve agent configuration; server is not ready: failed to retrieve )"
     R"(configuration from server: not authorized")",
     R"(level=error msg="Sending HTTP 401 response to 10.1.0.9:40112: not authorized")",
     {.unless = "/readyz|/v2/|oauth|pull"}},
    {faults::runtime::cert_expired,
     certain,
     any_component,
     "certificate has expired|certificate is expired| expired at |tls: expired certificate",
     R"(expired at (?P<end>[\dTZ:+-]+)|x509: certificate has expired(?:.* is after (?P<end2>[\dTZ:+-]+))?|)"
     R"(client certificate.* is expired|tls: expired certificate)",
     "A certificate of the cluster has expired[, on {end}].",
     R"(level=error msg="error while running probe (kube-scheduler): Get )"
     R"(\"https://127.0.0.1:10259/healthz\": x509: certificate has expired or is not yet valid: current )"
     R"(time 2025-03-02T08:00:01Z is after 2025-02-01T08:00:01Z")",
     R"(level=warning msg="certificate CN=system:node:n1 will expire within 90 days at 2025-05-01T08:00:01Z")",
     {.unless = terms::image_pull,
      .blocks_if =
          R"(127\.0\.0\.1|localhost|:(6443|9345|2379|2380|1025\d)|/var/lib/rancher|authenticate the request|)"
          R"(probe|bootstrap|cacerts|expired at|connect to the server|to proxy|remotedialer|rejected connection|)"
          R"(handshake)"}},
    {faults::runtime::cert_expired, passing, component::runtime, "provide credentials|unauthorized",
     "tunnel endpoints|ensure (?:node )?lease|register node|updating node status|must be logged in",
     "The API server no longer accepts this node's certificates. Most often they have expired.",
     R"(level=warning msg="Unable to watch for tunnel endpoints: the server has asked for the client to )"
     R"(provide credentials")",
     R"(level=error msg="Failed to save the snapshot: Unauthorized")"},
    {faults::runtime::missing, likely, component::runtime, "at step exec|locate executable",
     "(?P<path>/\\S*bin/(?:rke2|k3s)): no such file", "The unit's program, {path}, is not there.",
     "(k3s)[700]: k3s.service: Failed at step EXEC spawning /usr/local/bin/k3s: No such file or directory",
     "(modprobe)[700]: k3s.service: Failed at step EXEC spawning /sbin/modprobe: No such file or directory"},
    // 127.0.0.1:6444 is the node's own load balancer, which closes the connection when no server answers.
    {faults::runtime::supervisor_unreachable,
     likely,
     component::runtime,
     "failed to get ca certs|6444/cacerts|9345/cacerts|failed to validate connection to cluster|"
     "ca cert validation failed",
     R"(https://(?P<server>(?:[^1/\s]|1[^2]|12[^7])[^/\s]*)/cacerts|$)",
     "This node cannot reach the server that it joins through[, {server}].",
     R"(level=error msg="failed to get CA certs: Get \"https://127.0.0.1:6444/cacerts\": read tcp )"
     R"(127.0.0.1:40112->127.0.0.1:6444: read: connection reset by peer")",
     R"(level=info msg="Waiting to retrieve kube-proxy configuration; server is not ready: )"
     R"(https://127.0.0.1:9345/v1-rke2/readyz: 500 Internal Server Error")",
     {.unless = "urls are supported|invalid server url|first path segment|protocol scheme"}},
    {faults::runtime::token_mismatch, hint, component::runtime, "failed to authenticate request from",
     R"(from (?P<address>\S+):\d+: .*(?:username/password|invalid bearer token))",
     "This server refuses the token of the node at {address}.",
     R"(level=error msg="Failed to authenticate request from 10.1.0.9:40112: invalid username/password combination")",
     R"(level=error msg="Failed to authenticate request from 10.1.0.9:40112: EOF")"},
    {faults::runtime::supervisor_unreachable, likely, component::runtime, "retrieve agent configuration",
     R"(:6444/v1-\S+ (?:read tcp|net/http|context deadline))",
     "This node gets no answer when it asks its server[, {server},] for its configuration.",
     R"(level=info msg="Waiting to retrieve agent configuration; server is not ready: Get )"
     R"(\"https://127.0.0.1:6444/v1-k3s/config\": context deadline exceeded")",
     R"(level=info msg="Waiting to retrieve agent configuration; server is not ready: )"
     R"(https://127.0.0.1:6444/v1-k3s/config: 503 Service Unavailable")"},
    // Also seen whenever one of several servers restarts.
    {faults::runtime::supervisor_unreachable,
     passing,
     component::runtime,
     "failed to connect to proxy|remotedialer proxy error|all servers failed|:6444/v1-|"
     "retrieve agent configuration|dial error from load balancer|dial error from server|->failed from",
     R"((?:dial tcp |->)(?P<server>\S+:(?:9345|6443)): (?:connect|i/o)|bad handshake|all servers failed|->failed )"
     R"(from|:6444/v1-\S+ (?:read tcp|eof|50[23] |net/http|context )"
     R"(deadline))",
     "This node cannot reach a server[, {server}].",
     R"(level=error msg="Failed to connect to proxy. Empty dialer response" error="dial tcp 10.1.0.5:9345: )"
     R"(connect: no route to host")",
     R"(level=error msg="Failed to connect to proxy. Empty dialer response" error="dial tcp 127.0.0.1:9345: )"
     R"(connect: connection refused")",
     {.unless = R"((?:dial tcp |server |->)(?:127\.0\.0\.1|\[::1\]):)"}},
    // Whatever was asked for, the port says of whom.
    {faults::runtime::supervisor_unreachable,
     passing,
     component::runtime,
     ":9345: ",
     R"(dial tcp (?P<server>\S+:9345): (?:connect|i/o))",
     "This node gets no connection to a server, {server}.",
     R"(level=warning msg="Failed to get apiserver addresses: dial tcp 10.1.0.5:9345: i/o timeout")",
     R"(level=warning msg="Failed to get apiserver addresses: dial tcp 127.0.0.1:9345: connect: connection refused")",
     {.unless = R"(dial tcp (?:127\.0\.0\.1|\[::1\]):)"}},
    {faults::runtime::supervisor_unreachable,
     likely,
     component::runtime,
     "port 9345|port 6443",
     R"(^curl: .*connect to (?P<host>\S+) port)",
     "curl gets no connection to the server {host}.",
     "curl: (7) Failed to connect to 10.1.0.5 port 9345 after 3 ms: No route to host",
     "* Connected to 10.1.0.5 (10.1.0.5) port 9345",
     {.from = "runtime"}},
    {background, hint, component::runtime, "load balancer",
     R"((?:running load balancer (?:\S+ )?\S+:6444 -> \[|load balancer (?:rke2|k3s)-agent-load-balancer(?: )"
     R"(default server| default server address)?(?::| ->) )(?P<server>[^\s\]]+:\d+))",
     "",
     R"(level=info msg="Running load balancer rke2-agent-load-balancer 127.0.0.1:6444 -> [10.1.0.5:9345] )"
     R"([default: 10.1.0.5:9345]")",
     R"(level=info msg="Running load balancer rke2-api-server-agent-load-balancer 127.0.0.1:6443 -> )"
     R"([10.1.0.5:6443]")"},
});

}  // namespace runtime_rows
}  // namespace

std::span<const Signature> runtime_signatures() {
  return runtime_rows::table;
}

}  // namespace drover::diagnose
