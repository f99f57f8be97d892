# Each leader keeps its history's term here, in the ConfigMap term-HISTORY.
apiVersion: v1
kind: Namespace
metadata:
  name: wherefore-terms
---
# If it or its binding is deleted and made again, it works only after the API servers have restarted.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: wherefore-fence
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints:
    resourceRules:
    - apiGroups: ["*"]
      apiVersions: ["*"]
      resources: ["*/*"]
      operations: [CREATE, UPDATE, DELETE]
  # All is decided here, since a request that matches costs the API server more than one that does not.
  matchConditions:
  - name: carries-an-earlier-term
    expression: >-
      has(request.userInfo.extra) && 'wherefore.dev/history' in request.userInfo.extra
      && params.metadata.name == 'term-' + request.userInfo.extra['wherefore.dev/history'][0]
      && int(request.userInfo.extra['wherefore.dev/term'][0]) < int(params.data.term)
  validations:
  - expression: "false"
    # A leader looks for these words.
    message: a later leader has taken over
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: wherefore-fence
spec:
  policyName: wherefore-fence
  validationActions: [Deny]
  paramRef:
    namespace: wherefore-terms
    selector:
      matchLabels: {wherefore.dev/fence: "true"}
    # Deny would refuse every write in the cluster until there is a ConfigMap.
    parameterNotFoundAction: Allow
