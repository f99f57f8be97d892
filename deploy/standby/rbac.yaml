# For the ServiceAccount of deploy/cluster. For other credentials, put their user in the bindings, and their user and
# groups in the rules for impersonation. `kubectl auth whoami` shows those.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: wherefore-fence
  namespace: wherefore-terms
rules:
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, create, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: wherefore-fence
  namespace: wherefore-terms
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: wherefore-fence}
subjects:
- {kind: ServiceAccount, name: wherefore, namespace: wherefore}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wherefore-fence
rules:
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicybindings]
  resourceNames: [wherefore-fence]
  verbs: [get]
- apiGroups: [authentication.k8s.io]
  resources: [userextras/wherefore.dev/history, userextras/wherefore.dev/term]
  verbs: [impersonate]
# Only an impersonated user can have extras, so the daemon impersonates itself.
- apiGroups: [""]
  resources: [serviceaccounts]
  resourceNames: [wherefore]
  verbs: [impersonate]
- apiGroups: [""]
  resources: [groups]
  resourceNames: ["system:authenticated", "system:serviceaccounts", "system:serviceaccounts:wherefore"]
  verbs: [impersonate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: wherefore-fence
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: wherefore-fence}
subjects:
- {kind: ServiceAccount, name: wherefore, namespace: wherefore}
