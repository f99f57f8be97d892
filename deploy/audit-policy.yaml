# An audit policy that gives wherefore all it can use: every write, with its bodies unless they hold secrets.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: None
  verbs: [get, list, watch]
# These change nothing that lasts, and some carry tokens.
- level: None
  resources:
  - group: authentication.k8s.io
  - group: authorization.k8s.io
  - {group: coordination.k8s.io, resources: [leases]}
  - {group: "", resources: [serviceaccounts/token]}
# A deletion's request holds no value, and only it shows a dry run.
- level: Request
  verbs: [delete, deletecollection]
  resources:
  - {group: "", resources: [configmaps, secrets]}
- level: Metadata
  resources:
  - {group: "", resources: [configmaps, secrets]}
- level: RequestResponse
