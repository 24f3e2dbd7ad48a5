{{/* A hook's service account and roles, which exist only while it runs. Takes root, name, on, everywhere and here, and the actions that it takesBack. */}}
{{- define "pressure-extender.hookRights" -}}
{{- $annotations := dict "helm.sh/hook" .on "helm.sh/hook-weight" "-1" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" -}}
{{- $actions := .takesBack | default list -}}
{{- $everywhere := print .everywhere (include "pressure-extender.rules.reversible" $actions) -}}
{{- $rights := dict "root" .root "name" .name "annotations" $annotations "everywhere" $everywhere "here" .here -}}
{{- /* Policies of its own, and first, as the release's have gone by the time it runs. */ -}}
{{- range list "boost" "surge" -}}
  {{- if has . $actions -}}
    {{- include "pressure-extender.policy" (dict "root" $.root "file" (printf "files/%s-policy.yaml" .)
      "name" (print $.name "-" .) "annotations" (merge (dict "helm.sh/hook-weight" "-2") $annotations)) -}}
  {{- end -}}
{{- end -}}
{{- include "pressure-extender.account" (merge (dict "own" .root.Values.hooks) $rights) -}}
{{- include "pressure-extender.grant" $rights -}}
{{- end -}}

{{/* A run of `cleanup`. Takes flags, and an account or what hookRights does. A Job that failed stays for a day, for its log. */}}
{{- define "pressure-extender.hookJob" -}}
{{- if not .account }}{{ include "pressure-extender.hookRights" . }}{{ end }}
{{- $annotations := dict "helm.sh/hook" .on "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" "helm.sh/hook-output-log-policy" "hook-failed" }}
{{- $pod := dict "root" .root "component" "hook" "account" (.account | default .name) "own" .root.Values.hooks "hook" true "withoutConfig" true }}
---
apiVersion: batch/v1
kind: Job
{{ include "pressure-extender.metadata" (dict "root" .root "name" .name "annotations" $annotations) }}
spec:
  backoffLimit: {{ .retries }}
  activeDeadlineSeconds: 600
  ttlSecondsAfterFinished: 86400
  template:
    {{- include "pressure-extender.podMetadata" $pod | nindent 4 }}
    spec:
      restartPolicy: Never
      {{- include "pressure-extender.podSpec" $pod | nindent 6 }}
      containers:
        - name: cleanup
          args: {{- concat (list "cleanup" (print "--namespace=" .root.Release.Namespace)) .flags (.root.Values.hooks.extraArgs | default list) | toYaml | nindent 12 }}
          {{- include "pressure-extender.container" $pod | nindent 10 }}
{{- end -}}
