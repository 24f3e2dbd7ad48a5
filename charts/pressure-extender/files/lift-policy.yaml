# A dry run may patch nodes only to lift the taints that an earlier mode has left.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: pressure-extender-lift}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], resources: [nodes], operations: [UPDATE]}
  matchConditions:
    - name: written-by-us
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:pressure-extender-evict$')
  variables:
    # Each is a map as it will be, as it was, and its keys that may differ.
    - name: parts
      expression: |-
        [
          [dyn(object.metadata), dyn(oldObject.metadata), dyn(['managedFields'])],
          [dyn(object.spec), dyn(oldObject.spec), dyn(['taints'])]
        ]
  validations:
    - expression: |-
        variables.parts.all(part, [part[0], part[1]].all(side, side.all(key,
          key in part[2] || (key in part[0] && key in part[1] && part[0][key] == part[1][key]))))
        && object.spec.?taints.orValue([]) == oldObject.spec.?taints.orValue([]).filter(taint,
          !taint.key.startsWith('status-taint.cluster-autoscaler.kubernetes.io/cpu-pressure'))
      message: in a dry run, pressure-extender may only lift its own taints
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: pressure-extender-lift}
spec:
  policyName: pressure-extender-lift
  validationActions: [Deny]
