# Each leader keeps its history's term here, in the ConfigMap term-HISTORY.
apiVersion: v1
kind: Namespace
metadata:
  name: wherefore-terms
---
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
  - name: carries-a-term
    expression: has(request.userInfo.extra) && 'wherefore.dev/term' in request.userInfo.extra
  validations:
  - expression: >-
      params.metadata.name != 'term-' + request.userInfo.extra['wherefore.dev/history'][0]
      || int(request.userInfo.extra['wherefore.dev/term'][0]) >= int(params.data.term)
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
    selector: {}
    # Deny would refuse every write in the cluster until there is a ConfigMap.
    parameterNotFoundAction: Allow
