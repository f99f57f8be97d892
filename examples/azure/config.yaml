# Only the fields that the mapping reads. The real CRD requires more.
apiVersion: provider.giantswarm.io/v1alpha1
kind: AzureConfig
metadata:
  name: k7x2p
  labels:
    giantswarm.io/cluster: k7x2p
    giantswarm.io/organization: Example_Corp
spec:
  azure:
    availabilityZones: [2]
    masters:
    - vmSize: Standard_D4s_v5
    virtualNetwork:
      cidr: 10.20.0.0/16
  cluster:
    kubernetes:
      api:
        clusterIPRange: 172.30.0.0/16
        domain: api.k7x2p.example.com
        securePort: 443
