apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    {{- include "web.selector" . | nindent 4 }}
  ports:
    - port: 80
      targetPort: http
