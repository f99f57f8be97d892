# Without a topology, any later release of this minor version or the next is offered.
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata:
  name: plain
  labels:
    tanzuKubernetesRelease: v1.31.0
spec:
  paused: false
---
# With one, a release also needs an image that the class accepts.
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata:
  name: classy
  labels:
    run.tanzu.vmware.com/tkr: v1.31.0
spec:
  topology: {class: small, version: v1.31.0}
