# What `drover-hub nodes --kubeconfig` needs in Rancher's local cluster. It can change nothing.
#
# RBAC cannot limit a list by type, so this account can read every Secret in the namespace, among them the clusters'
# tokens and kubeconfigs. Guard its token as you guard those.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: drover-fleet-reader
  namespace: fleet-default
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: drover-fleet-reader
  namespace: fleet-default
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: drover-fleet-reader
  namespace: fleet-default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: drover-fleet-reader
subjects:
  - kind: ServiceAccount
    name: drover-fleet-reader
    namespace: fleet-default
