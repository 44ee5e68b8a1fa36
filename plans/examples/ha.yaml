# yaml-language-server: $schema=../cluster.schema.json
# Three servers (--etcd --controlplane) behind one name, and workers that are drained before they change.
kubernetesVersion: v1.34.3+rke2r1
machineGlobalConfig:
  cni: calico
  tls-san:
    - kubernetes.example.com
machineSelectorConfig:
  - machineLabelSelector:
      matchLabels:
        rke.cattle.io/worker-role: "true"
    config:
      kubelet-arg+:
        - max-pods=200
chartValues:
  rke2-calico:
    installation:
      calicoNetwork:
        mtu: 1400
etcd:
  snapshotScheduleCron: "0 */6 * * *"
  snapshotRetention: 12
upgradeStrategy:
  workerConcurrency: "10%"
  workerDrainOptions:
    enabled: true
    deleteEmptyDirData: true
    timeout: 300
