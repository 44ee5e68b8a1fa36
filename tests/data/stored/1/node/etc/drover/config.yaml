# drover's settings, written by `drover join`. After a change to kubelet_args, skipped_checks, guards or
# log_level, restart the service. The other keys record the join.
version: 1
server_kind: "hub"
server: "https://10.77.0.1:45701"
machine_id: "2f8fdcdccaf422e76152aee542452af4bda9b950f2756a5981661cfb573e2b2"
host_id: "fb9bd4ac08f5c3c8100610ce34be55da"
node:
  roles:
    - "etcd"
    - "controlplane"
    - "worker"
  node_name: ~
  hostname: "node"
  architecture: "amd64"
  addresses: []
  internal_addresses: []
  labels:
    tier: "one"
  taints: []
kubelet_args:
  - "max-pods=50"
skipped_checks: []
guards: "hold"
log_level: "info"
