# Two releases, an image for one of them, and a class whose control plane must run Ubuntu.
apiVersion: run.tanzu.vmware.com/v1alpha3
kind: TanzuKubernetesRelease
metadata:
  name: v1.31.4
spec:
  version: v1.31.4
  kubernetes: {version: v1.31.4}
  osImages: [{name: ubuntu-1.31.4}]
---
apiVersion: run.tanzu.vmware.com/v1alpha3
kind: TanzuKubernetesRelease
metadata:
  name: v1.32.1
spec:
  version: v1.32.1
  kubernetes: {version: v1.32.1}
  osImages: [{name: ubuntu-1.32.1}]
---
apiVersion: run.tanzu.vmware.com/v1alpha3
kind: OSImage
metadata:
  name: ubuntu-1.31.4
spec:
  kubernetesVersion: v1.31.4
  os: {type: linux, name: ubuntu, version: "24.04", arch: amd64}
  image: {type: ova, ref: {version: v1.31.4}}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: ClusterClass
metadata:
  name: small
spec:
  controlPlane:
    metadata:
      annotations:
        run.tanzu.vmware.com/resolve-os-image: os-name=ubuntu
    ref: {apiVersion: controlplane.cluster.x-k8s.io/v1beta1, kind: KubeadmControlPlaneTemplate, name: small}
