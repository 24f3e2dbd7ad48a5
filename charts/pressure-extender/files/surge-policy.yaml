# Without this, the right to patch Deployments would be the right to run any image as any service account.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: pressure-extender-surge}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [apps], apiVersions: ["*"], resources: [deployments], operations: [UPDATE]}
  matchConditions:
    # In any namespace, as the agent's. Under Kustomize, evict may have the scheduler's account.
    - name: written-by-us
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:pressure-extender-(evict|scheduler|cleanup|uninstall)$')
  variables:
    # Each is a map as it will be, as it was, and its keys that may differ. So fields that Kubernetes adds are held too.
    - name: parts
      expression: |-
        [
          [dyn(object.metadata), dyn(oldObject.metadata), dyn(['generation', 'managedFields'])],
          [dyn(object.spec), dyn(oldObject.spec), dyn(['template'])],
          [dyn(object.spec.template), dyn(oldObject.spec.template), dyn(['metadata'])],
          [dyn(object.spec.template.metadata), dyn(oldObject.spec.template.metadata), dyn(['annotations'])],
          [
            dyn(object.spec.template.metadata.?annotations.orValue({})),
            dyn(oldObject.spec.template.metadata.?annotations.orValue({})),
            dyn(['cpu.pressure-extender/surge'])
          ]
        ]
  validations:
    - expression: |-
        variables.parts.all(part, [part[0], part[1]].all(side, side.all(key,
          key in part[2] || (key in part[0] && key in part[1] && part[0][key] == part[1][key]))))
      message: pressure-extender may change only the annotation cpu.pressure-extender/surge of the pod template
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: pressure-extender-surge}
spec:
  policyName: pressure-extender-surge
  validationActions: [Deny]
