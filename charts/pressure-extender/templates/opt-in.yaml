{{- /* These act on pods as they are created, so they cover every controller. */ -}}
{{- $way := include "pressure-extender.optIn" . -}}
{{- $metadata := dict "root" . "name" "pressure-extender-opt-in" "clusterWide" true -}}
{{- $objects := splitList "\n---\n" (.Files.Get "files/opt-in-policy.yaml") -}}
{{- if has $way (list "v1" "v1beta1") }}
{{- range $objects }}
{{- $object := fromYaml . }}
---
apiVersion: admissionregistration.k8s.io/{{ $way }}
kind: {{ $object.kind }}
{{ include "pressure-extender.metadata" $metadata }}
spec: {{- toYaml $object.spec | nindent 2 }}
{{- end }}
{{- else if and (eq $way "kyverno") (.Capabilities.APIVersions.Has "policies.kyverno.io/v1/MutatingPolicy") }}
{{- $spec := (first $objects | fromYaml).spec }}
{{- /* Kyverno would otherwise write the name into workloads' templates, where it outlives the scheduler. */}}
{{- $_ := set $spec "autogen" (dict "podControllers" (dict "controllers" (list))) }}
apiVersion: policies.kyverno.io/v1
kind: MutatingPolicy
{{ include "pressure-extender.metadata" $metadata }}
spec: {{- toYaml $spec | nindent 2 }}
{{- else if eq $way "kyverno" }}
{{- $match := (first $objects | fromYaml).spec.matchConstraints }}
apiVersion: kyverno.io/v1
kind: ClusterPolicy
{{ include "pressure-extender.metadata" (set $metadata "annotations" (dict "pod-policies.kyverno.io/autogen-controllers" "none")) }}
spec:
  background: false
  failurePolicy: Ignore
  rules:
    - name: use-the-second-scheduler
      # Kyverno's default. Within a list, Argo CD would take it for drift.
      skipBackgroundRequests: true
      match:
        any:
          - resources:
              kinds: [Pod]
              operations: [CREATE]
              namespaceSelector: {{- toYaml $match.namespaceSelector | nindent 16 }}
      exclude:
        any:
          - resources:
              selector:
                matchLabels: {app.kubernetes.io/name: pressure-extender}
      preconditions:
        all:
          - key: {{ "{{ request.object.spec.schedulerName || 'default-scheduler' }}" | quote }}
            operator: Equals
            value: default-scheduler
      mutate:
        patchStrategicMerge:
          spec: {schedulerName: pressure-extender}
{{- end }}
