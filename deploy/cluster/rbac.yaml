# The daemon writes nothing as itself. Each set's writes impersonate an account: see examples/set-account.yaml.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: wherefore
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wherefore-read
rules:
# Reads and watches use the daemon's own credentials, and a set may have any kind.
# "*" includes Secrets, and pods/exec and nodes/proxy, where `get` can run commands. List your kinds to rule that out.
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: wherefore-read
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: wherefore-read}
subjects:
- {kind: ServiceAccount, name: wherefore, namespace: wherefore}
---
# To ask the cluster who a caller is, and what they may do.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: wherefore-auth-delegator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects:
- {kind: ServiceAccount, name: wherefore, namespace: wherefore}
