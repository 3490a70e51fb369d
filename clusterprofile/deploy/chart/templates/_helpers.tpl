{{- define "clusterprofile.name" -}}
{{- if contains .Chart.Name .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
{{ printf "%s-%s" .Release.Name .Chart.Name | trunc 63 | trimAll "-." }}
{{- end -}}
{{- end }}

{{- define "clusterprofile.leaseName" -}}
{{ .Values.leaderElection.leaseName | default (include "clusterprofile.name" .) }}
{{- end }}

{{- define "clusterprofile.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "clusterprofile.labels" -}}
{{ include "clusterprofile.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "clusterprofile.metadata" -}}
name: {{ include "clusterprofile.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "clusterprofile.labels" . | nindent 2 }}
{{- end }}

{{/* The watched namespaces, separated by commas. */}}
{{- define "clusterprofile.namespaces" -}}
{{- $namespaces := .Values.namespaces | default (list .Release.Namespace) -}}
{{- if and (has "*" $namespaces) (gt (len $namespaces) 1) -}}
{{- fail "namespaces: * means every namespace, so it must stand alone" -}}
{{- end -}}
{{ join "," $namespaces }}
{{- end }}

{{/* A role and its binding. Takes root, name, namespace (* for the cluster) and rules. */}}
{{- define "clusterprofile.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (eq .namespace "*") }}
{{- range $suffix := list "" "Binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}{{ $suffix }}
metadata:
  name: {{ $.name | quote }}
  {{- if ne $.namespace "*" }}
  namespace: {{ $.namespace | quote }}
  {{- end }}
  labels:
    {{- include "clusterprofile.labels" $.root | nindent 4 }}
{{- if $suffix }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $.name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "clusterprofile.name" $.root }}
    namespace: {{ $.root.Release.Namespace | quote }}
{{- else }}
rules:
  {{- $.rules | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
