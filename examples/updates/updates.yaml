# Keeps the UpdatesAvailable condition on every Cluster that has a release label.
apiVersion: wherefore.dev/v1
kind: UpdatesAvailable
metadata:
  name: fleet
