{{- if and (gt (int .Values.replicaCount) 1) (not .Values.leaderElection.enabled) }}
{{- fail "replicaCount above 1 needs leaderElection.enabled" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "clusterprofile.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels:
      {{- include "clusterprofile.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "clusterprofile.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "clusterprofile.name" . }}
      enableServiceLinks: false
      {{- with .Values.podSecurityContext }}
      securityContext:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      containers:
        - name: controller
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --clusterprofile-provider-file=/etc/clusterprofile/providers.yaml
            - --cluster-profile-namespaces={{ include "clusterprofile.namespaces" . }}
            - --enable-leader-election={{ .Values.leaderElection.enabled }}
            - --leader-election-id={{ include "clusterprofile.name" . }}
            - --dry-run={{ .Values.dryRun }}
            - --loglevel={{ .Values.log.level }}
            - --logformat={{ .Values.log.format }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            # The whole directory: a subPath mount would never see a change.
            - {name: providers, mountPath: /etc/clusterprofile, readOnly: true}
      volumes:
        - name: providers
          configMap:
            name: {{ include "clusterprofile.name" . }}
