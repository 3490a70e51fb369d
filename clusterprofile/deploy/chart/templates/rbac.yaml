{{- define "clusterprofile.watchRules" -}}
- apiGroups: [multicluster.x-k8s.io]
  resources: [clusterprofiles]
  # patch only removes the finalizer that argoproj-labs' controller leaves.
  verbs: [list, watch, patch]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, update, delete]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
{{- end }}

{{- define "clusterprofile.electionRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "clusterprofile.leaseName" . | quote }}]
  verbs: [get, update]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [clusterprofile.argoproj.io]
  verbs: [get]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "clusterprofile.metadata" . | nindent 2 }}

{{- /* Roles carry the release's namespace, since they may be created outside it. */}}
{{- $name := printf "%s:%s" .Release.Namespace (include "clusterprofile.name" .) }}
{{- range include "clusterprofile.namespaces" . | splitList "," }}
{{- include "clusterprofile.grant" (dict "root" $ "name" $name "namespace" . "rules" (include "clusterprofile.watchRules" $)) }}
{{- end }}
{{- if .Values.leaderElection.enabled }}
{{- include "clusterprofile.grant" (dict "root" $ "name" (printf "%s:election" $name) "namespace" .Release.Namespace "rules" (include "clusterprofile.electionRules" $)) }}
{{- end }}
