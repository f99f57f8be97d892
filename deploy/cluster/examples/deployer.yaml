# Lets a pipeline plan and apply the set `shop`. The cluster itself does not accept the token that it signs in with:
#   kubectl create token pipeline -n shop --audience wherefore
apiVersion: v1
kind: ServiceAccount
metadata: {name: pipeline, namespace: shop}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wherefore-shop-deployer
rules:
- apiGroups: [wherefore.dev]
  resources: [sets]
  resourceNames: [shop]
  verbs: [get, plan, apply]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: wherefore-shop-deployer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: wherefore-shop-deployer}
subjects:
- {kind: ServiceAccount, name: pipeline, namespace: shop}
---
# The Role is in reader.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: pipeline-reader, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects:
- {kind: ServiceAccount, name: pipeline, namespace: shop}
