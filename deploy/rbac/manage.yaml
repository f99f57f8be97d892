# Lets wherefore manage examples/shop, and write nowhere else. Put your own namespaces and kinds in place of these.
apiVersion: v1
kind: Namespace
metadata:
  name: wherefore
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: manager
  namespace: wherefore
---
# A binding can only be made in a namespace that exists. wherefore adopts this one.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wherefore-manage-contents
rules:
# The kinds that you declare.
- apiGroups: [""]
  resources: [configmaps, serviceaccounts, services]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get, list, watch, create, patch, delete]
# The old copy of a renamed object is deleted only when none of these refers to it.
- apiGroups: [""]
  resources: [pods, podtemplates, replicationcontrollers, serviceaccounts]
  verbs: [list]
- apiGroups: [apps]
  resources: [controllerrevisions, daemonsets, deployments, replicasets, statefulsets]
  verbs: [list]
- apiGroups: [argoproj.io]
  resources: [rollouts]
  verbs: [list]
- apiGroups: [batch]
  resources: [cronjobs, jobs]
  verbs: [list]
- apiGroups: [networking.k8s.io]
  resources: [ingresses]
  verbs: [list]
- apiGroups: [gateway.networking.k8s.io]
  resources: [gateways]
  verbs: [list]
- apiGroups: [bootstrap.cluster.x-k8s.io, controlplane.cluster.x-k8s.io]
  resources: [kubeadmconfigs, kubeadmconfigtemplates, kubeadmcontrolplanes]
  verbs: [list]
# A repair is announced by an Event on the object. Without this right, it is only recorded.
- apiGroups: [""]
  resources: [events]
  verbs: [create]
# The replicas of a workload that one of these targets are left to it.
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [list]
- apiGroups: [keda.sh]
  resources: [scaledobjects]
  verbs: [list]
# A deletion is held if it would take one of these with it.
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [list]
- apiGroups: [cluster.x-k8s.io]
  resources: [machinepools, machines]
  verbs: [list]
# Their owners are followed upwards. Add the kinds of your operators that own claims.
- apiGroups: [apps]
  resources: [statefulsets]
  verbs: [get]
- apiGroups: [cluster.x-k8s.io, controlplane.cluster.x-k8s.io]
  resources: [clusters, kubeadmcontrolplanes, machinedeployments, machinepools, machinesets]
  verbs: [get]
---
# One of these for each namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: wherefore-manage-contents
  namespace: shop
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: wherefore-manage-contents}
subjects:
- {kind: ServiceAccount, name: manager, namespace: wherefore}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wherefore-manage-namespaces
rules:
# Also gives the uid of kube-system, by which a cluster is known.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [namespaces]
  resourceNames: [shop]
  verbs: [patch, delete]
# The objects of a kind that is not served are gone only if its CRD is. It also says whether an operator reports on them.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list]
# An object that has no namespace can own volumes and namespaces.
- apiGroups: [""]
  resources: [persistentvolumes]
  verbs: [list]
# Which Clusters an edit of a class reaches.
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters]
  verbs: [list]
# Whether a claim is bound before a pod uses it.
- apiGroups: [storage.k8s.io]
  resources: [storageclasses]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: wherefore-manage-namespaces
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: wherefore-manage-namespaces}
subjects:
- {kind: ServiceAccount, name: manager, namespace: wherefore}
