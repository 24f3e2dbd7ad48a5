{{- $agent := eq .Values.source "agent" -}}
{{- $serve := not (empty (include "pressure-extender.hasHostServe" .)) -}}
{{- if and (include "pressure-extender.onOpenShift" .) (or $agent $serve) -}}
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
{{ include "pressure-extender.metadata" (dict "root" . "name" "pressure-extender" "clusterWide" true) }}
allowHostDirVolumePlugin: {{ $agent }}
allowHostPID: {{ $agent }}
allowHostNetwork: {{ $serve }}
allowHostPorts: {{ $serve }}
allowHostIPC: false
allowPrivilegedContainer: false
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
requiredDropCapabilities: [ALL]
{{- $own := toJson (list .Values.podSecurityContext .Values.securityContext .Values.agent .Values.serve) }}
runAsUser: {{ if contains "\"runAsUser\"" $own }}{type: MustRunAsNonRoot}{{ else }}{type: MustRunAs, uid: 61427}{{ end }}
seLinuxContext: {type: {{ ternary "RunAsAny" "MustRunAs" $agent }}}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
seccompProfiles: [runtime/default]
volumes: [configMap, downwardAPI, emptyDir, {{ if $agent }}hostPath, {{ end }}projected, secret]
users:
  {{- if $agent }}
  - system:serviceaccount:{{ .Release.Namespace }}:pressure-extender-agent
  {{- end }}
  {{- if $serve }}
  - system:serviceaccount:{{ .Release.Namespace }}:pressure-extender-serve
  {{- end }}
{{- end }}
