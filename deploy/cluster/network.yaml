apiVersion: v1
kind: Service
metadata:
  name: wherefore
spec:
  selector: {app.kubernetes.io/name: wherefore}
  ports:
  - {name: https, port: 443, targetPort: 8443}
---
# Port 9464 has no sign-in. The kubelet's probes still reach it; add a policy for whatever scrapes the metrics.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: wherefore
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: wherefore}
  policyTypes: [Ingress]
  ingress:
  - ports:
    - {protocol: TCP, port: 8443}
