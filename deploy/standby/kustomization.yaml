# The fence that keeps a deposed leader's writes out of a cluster. It has no workload.
# Each cluster that a daemon on PostgreSQL writes to needs it: see docs/standby.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- fence.yaml
- rbac.yaml
