{{- /* Not in crds/, which Helm never upgrades. So an uninstall deletes them, and with them the record of incidents. */ -}}
{{- range list "nodepressure" "pressureincident" }}
{{- $crd := $.Files.Get (printf "files/%s.crd.yaml" .) | fromYaml }}
---
apiVersion: {{ $crd.apiVersion }}
kind: {{ $crd.kind }}
{{ include "pressure-extender.metadata" (dict "root" $ "name" $crd.metadata.name "clusterWide" true) }}
spec: {{- toYaml $crd.spec | nindent 2 }}
{{- end }}
