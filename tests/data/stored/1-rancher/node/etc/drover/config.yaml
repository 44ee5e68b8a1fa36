# drover's settings, written by `drover join`. After a change to kubelet_args, skipped_checks, guards or
# log_level, restart the service. The other keys record the join.
version: 1
server_kind: "rancher"
server: "https://rancher.lab.test:9443"
machine_id: "814695b217fce4226e318eaa794c1b5adce1d1e9f8f81c073e5d26b8befbc52"
host_id: "a671ed45b2eaca04e1bb59f4a8162856"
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
    cattle.io/os: "linux"
  taints: []
kubelet_args: []
skipped_checks: []
guards: "hold"
log_level: "info"
