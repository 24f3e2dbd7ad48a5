{{/*
What pods share. Unless they say otherwise, these take one dict: root, component, account, own (the component's
values), and optionally annotations, onHost (it needs the host's PIDs or network) and hook.
*/}}

{{/* Takes image (its values) and tag (the default). */}}
{{- define "pressure-extender.image" -}}
{{- $suffix := ternary (printf "@%s" .image.digest) (printf ":%s" (.image.tag | default .tag)) (not (empty .image.digest)) -}}
image: {{ printf "%s%s" .image.repository $suffix | quote }}
imagePullPolicy: {{ .image.pullPolicy }}
{{- end -}}

{{- define "pressure-extender.podLabels" -}}
{{- $values := .root.Values -}}
{{- $fixed := dict "app.kubernetes.io/name" "pressure-extender" "app.kubernetes.io/component" .component "app.kubernetes.io/instance" .root.Release.Name -}}
{{- /* Our pods speak to the API server and over loopback. A proxy in the agent's pod would also share the host's PIDs. */ -}}
{{- $noMesh := dict "sidecar.istio.io/inject" "false" "istio.io/dataplane-mode" "none" "kuma.io/sidecar-injection" "disabled" -}}
{{- merge $fixed (.own.podLabels | default dict) ($values.podLabels | default dict) ($values.commonLabels | default dict) $noMesh | toYaml -}}
{{- end -}}

{{- define "pressure-extender.podAnnotations" -}}
{{- $defaults := dict "linkerd.io/inject" "disabled" "consul.hashicorp.com/connect-inject" "false" "cpu.pressure-extender/evict" "false" -}}
{{- /* A new mode replaces the pods that act on it: rights change at once, and a config file only a minute later. */ -}}
{{- if has .component (list "controller" "scheduler" "serve") -}}
  {{- $_ := set $defaults "cpu.pressure-extender/mode" (include "pressure-extender.furthestMode" .root) -}}
{{- end -}}
{{- merge (dict) (.annotations | default dict) (.own.podAnnotations | default dict) (.root.Values.podAnnotations | default dict) $defaults | toYaml -}}
{{- end -}}

{{- define "pressure-extender.podMetadata" -}}
metadata:
  labels: {{- include "pressure-extender.podLabels" . | nindent 4 }}
  annotations: {{- include "pressure-extender.podAnnotations" . | nindent 4 }}
{{- end -}}

{{/* All of a pod's spec but its containers. Also takes volumes, and withoutConfig. */}}
{{- define "pressure-extender.podSpec" -}}
{{- $values := .root.Values -}}
{{- $openShift := include "pressure-extender.onOpenShift" .root -}}
serviceAccountName: {{ .account }}
{{- /* A hook may run when the chart's own class does not exist. */}}
{{- $class := $values.priorityClassName | default "pressure-extender" }}
{{- if not (and .hook (eq $class "pressure-extender")) }}
priorityClassName: {{ $class | quote }}
{{- end }}
{{- with $values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .own.nodeSelector }}
nodeSelector: {{- toYaml . | nindent 2 }}
{{- end }}
{{- $tolerations := .own.tolerations | default list }}
{{- /* Our own taint must not keep out the processes that measure the node and lift it. */}}
{{- if not (has (dict "operator" "Exists") $tolerations) }}
  {{- $tolerations = append $tolerations (dict "key" "status-taint.cluster-autoscaler.kubernetes.io/cpu-pressure" "operator" "Exists") }}
{{- end }}
tolerations: {{- toYaml $tolerations | nindent 2 }}
{{- if .own.affinity }}
affinity: {{- toYaml .own.affinity | nindent 2 }}
{{- else if gt (int .own.replicas) 1 }}
affinity:
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: kubernetes.io/hostname
          labelSelector: {{- include "pressure-extender.selector" .component | nindent 12 }}
{{- end }}
{{- with .own.topologySpreadConstraints }}
topologySpreadConstraints: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with pick .own "dnsPolicy" "dnsConfig" "terminationGracePeriodSeconds" }}
{{ toYaml . }}
{{- end }}
{{- $context := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- if or .onHost (not $openShift) }}{{ $_ := merge $context (dict "runAsUser" 61427 "runAsGroup" 61427) }}{{ end }}
{{- /* SELinux hides the threads of other containers from the usual type. */}}
{{- if and $openShift (eq .component "agent") }}{{ $_ := set $context "seLinuxOptions" (dict "type" "spc_t") }}{{ end }}
securityContext: {{- include "pressure-extender.overlaid" (list $context $values.podSecurityContext .own.podSecurityContext) | nindent 2 }}
{{- $config := ternary (list) (list (dict "name" "config" "configMap" (dict "name" "pressure-extender"))) (not (empty .withoutConfig)) }}
{{- with concat $config (.volumes | default list) (.own.extraVolumes | default list) }}
volumes: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{/* Takes a list of mappings. Each key of a later one replaces it whole, and null removes it. */}}
{{- define "pressure-extender.overlaid" -}}
{{- $whole := dict -}}
{{- range . }}{{ range $key, $value := . -}}
  {{- $_ := set $whole $key $value -}}
  {{- if kindIs "invalid" $value }}{{ $_ := unset $whole $key }}{{ end -}}
{{- end }}{{ end -}}
{{- toYaml $whole -}}
{{- end -}}

{{- define "pressure-extender.confinement" -}}
{{- $context := dict "readOnlyRootFilesystem" true "allowPrivilegeEscalation" false "capabilities" (dict "drop" (list "ALL")) -}}
securityContext: {{- include "pressure-extender.overlaid" (list $context .root.Values.securityContext .own.securityContext) | nindent 2 }}
{{- end -}}

{{/* A container of our image, but for its name and args. Also takes env, mounts, withoutConfig, and resources instead of own's. */}}
{{- define "pressure-extender.container" -}}
{{ include "pressure-extender.image" (dict "image" .root.Values.image "tag" .root.Chart.AppVersion) }}
{{- with concat (.env | default list) (.own.extraEnv | default list) }}
env: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .own.extraEnvFrom }}
envFrom: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with ternary .resources .own.resources (hasKey . "resources") }}
resources: {{- toYaml . | nindent 2 }}
{{- end }}
{{ include "pressure-extender.confinement" . }}
{{- $config := ternary (list) (list (dict "name" "config" "mountPath" "/etc/pressure-extender" "readOnly" true)) (not (empty .withoutConfig)) }}
{{- with concat $config (.mounts | default list) (.own.extraVolumeMounts | default list) }}
volumeMounts: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{/* A long-running process, as an item of containers. Also takes args, which begin with the command, and optionally port. */}}
{{- define "pressure-extender.process" -}}
{{- $port := .port | default 9090 | int -}}
{{- $portName := ternary "metrics-serve" "metrics" (eq (first .args) "serve") -}}
- name: {{ first .args }}
  args:
    {{- toYaml .args | nindent 4 }}
    - --config=/etc/pressure-extender/config.yaml
    - "--metrics-bind=[::]:{{ $port }}"
    {{- if ne .root.Values.logLevel "info" }}
    - --log-level={{ .root.Values.logLevel }}
    {{- end }}
    {{- if ne .root.Values.logFormat "text" }}
    - --log-format={{ .root.Values.logFormat }}
    {{- end }}
    {{- with (ternary .root.Values.serve .own (eq (first .args) "serve")).extraArgs }}{{ toYaml . | nindent 4 }}{{ end }}
  ports: [{name: {{ $portName }}, containerPort: {{ $port }}, protocol: TCP}]
  {{- /* Patient, because the node that matters most is the one on which we are slow. */}}
  startupProbe: {httpGet: {path: /healthz, port: {{ $portName }}}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 150}
  livenessProbe: {httpGet: {path: /healthz, port: {{ $portName }}}, periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 6}
  readinessProbe: {httpGet: {path: /readyz, port: {{ $portName }}}, periodSeconds: 10, timeoutSeconds: 10}
  {{- include "pressure-extender.container" . | nindent 2 }}
{{- with .own.extraContainers }}{{ toYaml . | nindent 0 }}{{ end }}
{{- end -}}
