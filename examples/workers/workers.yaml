# A Cluster API worker group. Try it without a cluster:
#
#   wherefore apply -f workers.yaml --target dir:out
#
# Then change customImage and apply again. The machine template is created anew as batch-2, and the
# MachineDeployment is pointed at it. Keep writing batch-1 here.
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineDeployment
metadata:
  name: batch
spec:
  clusterName: demo
  replicas: 3
  selector:
    matchLabels: {pool: batch}
  template:
    metadata:
      labels: {pool: batch}
    spec:
      clusterName: demo
      version: v1.33.1
      bootstrap:
        configRef:
          apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
          kind: KubeadmConfigTemplate
          name: batch-1
      infrastructureRef:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
        kind: DockerMachineTemplate
        name: batch-1
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: DockerMachineTemplate
metadata:
  name: batch-1
  labels: {team: data}
spec:
  template:
    spec:
      customImage: kindest/node:v1.33.1
      preLoadImages: [busybox]
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
kind: KubeadmConfigTemplate
metadata:
  name: batch-1
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          kubeletExtraArgs:
            max-pods: "60"
            node-labels: pool=batch
          taints:
            - {key: batch, effect: NoSchedule}
            - {key: spot, effect: PreferNoSchedule}
