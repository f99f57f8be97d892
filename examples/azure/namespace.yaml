# The outputs go to the organization's namespace, which the mapping does not create.
apiVersion: v1
kind: Namespace
metadata:
  name: org-example-corp
