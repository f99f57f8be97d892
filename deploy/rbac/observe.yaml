# Lets wherefore record these kinds in every namespace, and write nothing:
#   wherefore daemon --observe workloads,configmaps,services
apiVersion: v1
kind: Namespace
metadata:
  name: wherefore
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: observer
  namespace: wherefore
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: wherefore-observe
rules:
# Secrets are left out: only their digests would be recorded, but the token could read their values.
- apiGroups: [""]
  resources: [configmaps, events, namespaces, nodes, pods, services]
  verbs: [get, list, watch]
- apiGroups: [apps]
  resources: [daemonsets, deployments, replicasets, statefulsets]
  verbs: [get, list, watch]
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [get, list, watch]
- apiGroups: [batch]
  resources: [cronjobs, jobs]
  verbs: [get, list, watch]
# These are observed where they are installed.
- apiGroups: [argoproj.io]
  resources: [applications]
  verbs: [get, list, watch]
- apiGroups: [kustomize.toolkit.fluxcd.io]
  resources: [kustomizations]
  verbs: [get, list, watch]
- apiGroups: [cluster.x-k8s.io]
  resources: [machinedeployments, machines, machinesets]
  verbs: [get, list, watch]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [kubeadmcontrolplanes]
  verbs: [get, list, watch]
# The objects of a kind that is not served are gone only if its CRD is.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: wherefore-observe
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: wherefore-observe}
subjects:
- {kind: ServiceAccount, name: observer, namespace: wherefore}
