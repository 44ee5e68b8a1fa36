# A custom RKE2 cluster in Rancher, and the user data that joins a machine to it with drover.
# It must be rancher2_cluster_v2: the command of rancher2_cluster is RKE1's, which drover refuses.

terraform {
  required_providers {
    rancher2 = { source = "rancher/rancher2" }
  }
}

variable "drover_base_url" {
  type    = string
  default = "https://files.example.com/drover"
}

resource "rancher2_cluster_v2" "site" {
  name               = "site"
  kubernetes_version = "v1.34.3+rke2r1"

  rke_config {
    machine_global_config = yamlencode({
      cni         = "calico"
      kubelet-arg = ["kube-reserved=cpu=500m,memory=1Gi"]
    })
  }
}

locals {
  role_flags = { server = "--etcd --controlplane", worker = "--worker" }
  command    = rancher2_cluster_v2.site.cluster_registration_token[0].node_command
}

# Give user_data["server"] or user_data["worker"] to your machines.
output "user_data" {
  sensitive = true
  value = {
    for role, flags in local.role_flags : role => join("\n", ["#cloud-config", yamlencode({
      write_files = [{ path = "/run/rancher-command", permissions = "0600", content = "${local.command} ${flags}" }]
      runcmd = [
        "curl -fsSL --retry 10 --retry-connrefused -o /run/install-drover.sh ${var.drover_base_url}/install.sh",
        "sh /run/install-drover.sh --from - </run/rancher-command && rm /run/rancher-command",
      ]
    })])
  }
}
