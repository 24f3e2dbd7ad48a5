{{/* What the four main values come to. Each of these takes the root context, and yields "true" or nothing unless it says otherwise. */}}

{{/* The furthest mode of the chart and of its managed node groups. */}}
{{- define "pressure-extender.furthestMode" -}}
{{- $modes := list .Values.mode -}}
{{- range (.Values.config | default dict).nodeGroups -}}
  {{- if not (has (lower (toString .managed)) (list "false" "0")) -}}
    {{- $modes = append $modes (toString .mode) -}}
  {{- end -}}
{{- end -}}
{{- $furthest := "" -}}
{{- range list "observe" "shadow" "steer" "evict" -}}
  {{- if has . $modes }}{{ $furthest = . }}{{ end -}}
{{- end -}}
{{- $furthest -}}
{{- end -}}

{{/* Whether evict runs without --dry-run. */}}
{{- define "pressure-extender.enforces" -}}
{{- if has (include "pressure-extender.furthestMode" .) (list "steer" "evict") }}true{{ end -}}
{{- end -}}

{{- define "pressure-extender.hasServe" -}}
{{- if and (not (has .Values.steering (list "none" "taints"))) (ne (include "pressure-extender.furthestMode" .) "observe") }}true{{ end -}}
{{- end -}}

{{- define "pressure-extender.hasScheduler" -}}
{{- if and (include "pressure-extender.hasServe" .) (eq .Values.steering "second-scheduler") }}true{{ end -}}
{{- end -}}

{{- define "pressure-extender.hasHostServe" -}}
{{- if and (include "pressure-extender.hasServe" .) (eq .Values.steering "default-scheduler") }}true{{ end -}}
{{- end -}}

{{/* Whether it would taint every hot node from mode steer on. */}}
{{- define "pressure-extender.taints" -}}
{{- $config := .Values.config | default dict -}}
{{- range prepend ($config.nodeGroups | default list) $config -}}
  {{- $effect := ((.eviction).taint).effect | default (ternary "NoSchedule" "None" (eq $.Values.steering "taints")) -}}
  {{- if ne $effect "None" }}true{{ end -}}
{{- end -}}
{{- end -}}

{{/* The arguments of serve. */}}
{{- define "pressure-extender.serveArgs" -}}
{{- $port := .Values.serve.port | default 8888 | int -}}
args: [serve{{ if ne $port 8888 }}, "--bind=127.0.0.1:{{ $port }}"{{ end }}]
{{- end -}}

{{- define "pressure-extender.onOpenShift" -}}
{{- $given := toString .Values.openshift -}}
{{- if or (eq $given "true") (and (eq $given "auto") (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}true{{ end -}}
{{- end -}}

{{/* v1, v1beta1, kyverno or none. */}}
{{- define "pressure-extender.optIn" -}}
{{- $served := .Capabilities.APIVersions -}}
{{- if not (include "pressure-extender.hasScheduler" .) }}none
{{- else if ne .Values.optIn "auto" }}{{ .Values.optIn }}
{{- else if $served.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" }}v1
{{- else if $served.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy" }}v1beta1
{{- else if or ($served.Has "policies.kyverno.io/v1/MutatingPolicy") ($served.Has "kyverno.io/v1/ClusterPolicy") }}kyverno
{{- else }}none
{{- end -}}
{{- end -}}

{{/* The config file. Keys are set one by one, as Helm's merge would overwrite a user's false or []. */}}
{{- define "pressure-extender.config" -}}
{{- include "pressure-extender.checkConfig" . -}}
{{- $config := deepCopy (.Values.config | default dict) -}}
{{- $_ := set $config "mode" .Values.mode -}}
{{- $eviction := $config.eviction | default dict -}}
{{- /* Pods of a scheduler that does not call us could go straight back, so they are moved only behind a shield or a taint. */ -}}
{{- if kindIs "invalid" $eviction.schedulerNames -}}
  {{- $name := ternary "default-scheduler" "pressure-extender" (eq .Values.steering "default-scheduler") -}}
  {{- $_ := set $eviction "schedulerNames" (list $name) -}}
{{- end -}}
{{- $taint := $eviction.taint | default dict -}}
{{- if and (eq .Values.steering "taints") (not (hasKey $taint "effect")) -}}
  {{- $_ := set $eviction "taint" (set $taint "effect" "NoSchedule") -}}
{{- end -}}
{{- $_ := set $config "eviction" $eviction -}}
{{- toYaml $config -}}
{{- end -}}

{{/* What a schema cannot say clearly. It yields nothing. */}}
{{- define "pressure-extender.checkConfig" -}}
{{- $config := .Values.config | default dict -}}
{{- if and $config.mode (ne (toString $config.mode) .Values.mode) -}}
  {{- fail (printf "config.mode is %s, but mode is %s, which decides what is deployed: remove config.mode, and set mode" $config.mode .Values.mode) -}}
{{- end -}}
{{- if and (eq .Values.source "prometheus") (not (($config.collect).prometheus).url) -}}
  {{- fail "source is prometheus: set config.collect.prometheus.url" -}}
{{- end -}}
{{- with (($config.collect).prometheus).url -}}
  {{- if not (regexMatch "^(?i)https?://[^/@]+(/|$)" .) -}}
    {{- fail "config.collect.prometheus.url must begin with http:// or https://, and hold no user or password" -}}
  {{- end -}}
{{- end -}}
{{- $rules := .Files.Get "files/config-rules.json" | fromJson -}}
{{- /* Helm drops a null that replaces one of the chart's defaults, so a blank config arrives as none. */ -}}
{{- if kindIs "invalid" .Values.config }}{{ fail (printf $rules.blankMessage "config" "{}") }}{{ end -}}
{{- include "pressure-extender.checkKeys" (dict "path" "config" "key" "" "value" $config "rules" $rules) -}}
{{- $names := list -}}
{{- range $config.nodeGroups -}}
  {{- if has .name $names }}{{ fail (printf "config.nodeGroups has several entries named %s" .name) }}{{ end -}}
  {{- $names = append $names .name -}}
{{- end -}}
{{- end -}}
