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
  # Nobody else's requests are judged.
  matchConditions:
  - name: carries-a-term-of-this-history
    expression: >-
      has(request.userInfo.extra) && 'wherefore.dev/history' in request.userInfo.extra
      && params.metadata.name == 'term-' + request.userInfo.extra['wherefore.dev/history'][0]
  validations:
  - expression: int(request.userInfo.extra['wherefore.dev/term'][0]) >= int(params.data.term)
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
