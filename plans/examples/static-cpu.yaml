# yaml-language-server: $schema=../cluster.schema.json
# Whole CPUs for Guaranteed pods, on the workers that join with --label tier=latency.
# A node that has run with another policy must be drained, and /var/lib/kubelet/cpu_manager_state removed.
kubernetesVersion: v1.34.3+rke2r1
machineGlobalConfig:
  kubelet-arg:
    - kube-reserved=cpu=500m,memory=1Gi
    - eviction-hard=memory.available<300Mi,nodefs.available<10%
machineSelectorConfig:
  - machineLabelSelector:
      matchLabels:
        tier: latency
    config:
      kubelet-arg+:  # without "+" these would replace the two above
        - cpu-manager-policy=static
        - topology-manager-policy=best-effort
