{{- if .Values.vpa.enabled -}}
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata:
  {{- include "clusterprofile.metadata" . | nindent 2 }}
spec:
  targetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ include "clusterprofile.name" . }}
  updatePolicy:
    updateMode: {{ .Values.vpa.updateMode | quote }}
    # The autoscaler otherwise leaves a lone replica alone.
    minReplicas: 1
{{- end }}
