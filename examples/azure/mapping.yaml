# Keeps an AzureCluster, a Cluster and an AzureMachine for each AzureConfig of the cluster.
apiVersion: wherefore.dev/v1
kind: AzureConfigMapping
metadata:
  name: west
spec:
  location: westeurope
