{{- /* The schema cannot see a repeated name, and the controller would not start with one. */}}
{{- $seen := dict }}
{{- range .Values.providers }}
{{- if hasKey $seen .name }}
{{- fail (printf "providers: the name %q is repeated" .name) }}
{{- end }}
{{- $_ := set $seen .name true }}
{{- end }}
{{- $from := .Values.providersFrom | default dict }}
{{- if not (or $from.secret $from.configMap) -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "clusterprofile.metadata" . | nindent 2 }}
data:
  providers.yaml: |
    {{- dict "providers" (.Values.providers | default list) | toYaml | nindent 4 }}
{{- end }}
