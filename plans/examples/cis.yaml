# yaml-language-server: $schema=../cluster.schema.json
# RKE2's CIS profile. Each node's plan sets the kernel settings that it needs and, on a server, makes the etcd user.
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
