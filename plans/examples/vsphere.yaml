# yaml-language-server: $schema=../cluster.schema.json
# vSphere's cloud provider and storage. Set this before the first node joins: a Node keeps the provider that it
# registered with, so a later change is held.
kubernetesVersion: v1.34.3+rke2r1
machineGlobalConfig:
  cloud-provider-name: rancher-vsphere
chartValues:
  rancher-vsphere-cpi:
    vCenter: &vcenter
      host: vcenter.example.com
      port: 443
      datacenters: dc1
      username: rke2@vsphere.local
      password: replace-this-password
  rancher-vsphere-csi:
    vCenter:
      <<: *vcenter
      clusterId: edge
