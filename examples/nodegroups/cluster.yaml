# Two managed nodegroups for an existing cluster that eksctl made:
#   wherefore plan -f examples/nodegroups/cluster.yaml
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata:
  name: demo
  region: us-west-2
  annotations:
    # A new instance type makes web-1, and deletes web once that is active.
    wherefore.dev/on-change: rename
managedNodeGroups:
  - name: web
    instanceType: m5.large
    minSize: 2
    maxSize: 6
    labels:
      role: web
  - name: batch
    instanceTypes: [c5.xlarge, c5a.xlarge]
    spot: true
    minSize: 0
    maxSize: 20
    taints:
      - key: batch
        effect: NoSchedule
