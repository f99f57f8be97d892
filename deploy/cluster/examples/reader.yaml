# Lets the group shop-team see the set `shop`, and the history of the objects that it may `get`. Secrets are left out.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader, namespace: shop}
rules:
- apiGroups: [""]
  resources: [configmaps, persistentvolumeclaims, pods, serviceaccounts, services]
  verbs: [get]
- apiGroups: [apps]
  resources: [daemonsets, deployments, replicasets, statefulsets]
  verbs: [get]
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [get]
- apiGroups: [batch]
  resources: [cronjobs, jobs]
  verbs: [get]
- apiGroups: [networking.k8s.io]
  resources: [ingresses]
  verbs: [get]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: shop-team}
---
# Sets have no namespace. Their rules need no CRD.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wherefore-shop-reader
rules:
- apiGroups: [wherefore.dev]
  resources: [sets]
  resourceNames: [shop]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: wherefore-shop-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: wherefore-shop-reader}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: shop-team}
