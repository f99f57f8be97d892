apiVersion: v1
kind: Namespace
metadata:
  name: wherefore
  labels:
    pod-security.kubernetes.io/enforce: restricted
    # Only pods are refused. This says so already when their StatefulSet is applied.
    pod-security.kubernetes.io/warn: restricted
