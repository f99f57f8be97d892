# Lets wherefore manage Cluster API's clusters in the namespace `fleet` of a management cluster, and write nowhere else.
# Put your own namespaces in its place. Whoever has these rights can read each cluster's kubeconfig, which is a Secret.
apiVersion: v1
kind: Namespace
metadata:
  name: wherefore
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cluster-manager
  namespace: wherefore
---
apiVersion: v1
kind: Namespace
metadata:
  name: fleet
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wherefore-cluster-api-contents
rules:
# The kinds that you declare. Clusters and control planes are also watched where only their parts are declared.
- apiGroups: [cluster.x-k8s.io]
  resources: [clusterclasses, clusters, machinedeployments, machinehealthchecks, machinepools]
  verbs: [get, list, watch, create, patch, delete]
# Each provider adds its own kinds to these groups.
- apiGroups:
  - addons.cluster.x-k8s.io
  - bootstrap.cluster.x-k8s.io
  - controlplane.cluster.x-k8s.io
  - etcdcluster.cluster.x-k8s.io
  - infrastructure.cluster.x-k8s.io
  - ipam.cluster.x-k8s.io
  resources: ["*"]
  verbs: [get, list, watch, create, patch, delete]
# Credentials, files for machines, and what a ClusterResourceSet installs.
- apiGroups: [""]
  resources: [configmaps, secrets]
  verbs: [get, list, watch, create, patch, delete]
# An old template stays while a MachineSet refers to it, and a deletion is held if it would take machines or claims.
- apiGroups: [cluster.x-k8s.io]
  resources: [machines, machinesets]
  verbs: [get, list]
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [list]
# The old copy of a renamed Secret or ConfigMap is deleted only when none of these refers to it.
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
# A repair is announced by an Event on the object. Without this right, it is only recorded.
- apiGroups: [""]
  resources: [events]
  verbs: [create]
# The replicas of a group that one of these targets are left to it.
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [list]
- apiGroups: [keda.sh]
  resources: [scaledobjects]
  verbs: [list]
---
# One of these for each namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: wherefore-cluster-api-contents
  namespace: fleet
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: wherefore-cluster-api-contents}
subjects:
- {kind: ServiceAccount, name: cluster-manager, namespace: wherefore}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wherefore-cluster-api-lookups
rules:
# A Cluster in any namespace may use a ClusterClass, and so be reached by an edit of it.
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters]
  verbs: [get, list, watch]
# The objects of a kind that is not served are gone only if its CRD is. It also says whether an operator reports on them.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list]
# A cluster is known by the uid of this namespace.
- apiGroups: [""]
  resources: [namespaces]
  resourceNames: [kube-system]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: wherefore-cluster-api-lookups
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: wherefore-cluster-api-lookups}
subjects:
- {kind: ServiceAccount, name: cluster-manager, namespace: wherefore}
