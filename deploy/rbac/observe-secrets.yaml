# THIS LETS THE OBSERVER READ EVERY SECRET IN THE CLUSTER. Kubernetes has no right to read only their labels.
# wherefore records digests and no values, but whoever has the token can read them all.
#
# With observe.yaml, it lets `why` give Helm's revision where no audit log is read:
#   wherefore daemon --observe workloads,secrets
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wherefore-read-every-secret
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: wherefore-read-every-secret
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: wherefore-read-every-secret}
subjects:
- {kind: ServiceAccount, name: observer, namespace: wherefore}
