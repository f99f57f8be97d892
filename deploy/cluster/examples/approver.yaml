# Lets the group shop-approvers, and the account shop/releaser, approve others' changes to the set `shop`.
apiVersion: v1
kind: ServiceAccount
metadata: {name: releaser, namespace: shop}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wherefore-shop-approver
rules:
- apiGroups: [wherefore.dev]
  resources: [sets]
  resourceNames: [shop]
  verbs: [get, approve]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: wherefore-shop-approver
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: wherefore-shop-approver}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: shop-approvers}
- {kind: ServiceAccount, name: releaser, namespace: shop}
---
# An approver must be allowed to get all that a proposal changes. The Role is in reader.yaml, and has no Secrets: for a
# proposal that changes one, bind a Role with `get` on secrets too. That also lets them read its value with kubectl.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: approver-reader, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: shop-approvers}
- {kind: ServiceAccount, name: releaser, namespace: shop}
