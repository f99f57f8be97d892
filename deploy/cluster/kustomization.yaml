# Runs the daemon in a cluster. Make the Secret of its certificate yourself:
#   kubectl create secret tls wherefore-tls -n wherefore --cert tls.crt --key tls.key
# Name the image that scripts/image built in a kustomization that has this one among its resources:
#   images: [{name: wherefore, newName: registry.example.com/wherefore, newTag: VERSION}]
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: wherefore
resources:
- namespace.yaml
- rbac.yaml
- statefulset.yaml
- network.yaml
# Settings are read once. The generated name changes with them, which restarts the pod.
configMapGenerator:
- name: wherefore
  files: [settings.toml]
