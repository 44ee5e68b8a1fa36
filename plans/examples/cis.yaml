# yaml-language-server: $schema=../cluster.schema.json
# RKE2's CIS profile. Before a host joins, it needs these sysctls:
#   vm.overcommit_memory=1  vm.panic_on_oom=0  kernel.panic=10  kernel.panic_on_oops=1
# and a server needs the user and group etcd:
#   useradd -r -M -U -s /sbin/nologin etcd
kubernetesVersion: v1.34.3+rke2r1
machineGlobalConfig:
  profile: cis
  kube-apiserver-arg:
    - audit-log-maxage=30
  audit-policy-file: |
    apiVersion: audit.k8s.io/v1
    kind: Policy
    rules:
      - level: Metadata
