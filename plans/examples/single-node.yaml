# yaml-language-server: $schema=../cluster.schema.json
# One host with every role: join it with --all-roles.
kubernetesVersion: v1.34.3+rke2r1
machineGlobalConfig:
  write-kubeconfig-mode: "0640"
