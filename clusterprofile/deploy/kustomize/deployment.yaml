apiVersion: apps/v1
kind: Deployment
metadata:
  name: argocd-clusterprofile-controller
spec:
  replicas: 1
  template:
    spec:
      serviceAccountName: argocd-clusterprofile-controller
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          # No image is published: build one, and name it in an overlay.
          image: argocd-clusterprofile-controller:0.1.0
          terminationMessagePolicy: FallbackToLogsOnError
          args:
            - --clusterprofile-provider-file=/etc/clusterprofile/providers.yaml
            - --enable-leader-election
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 256Mi}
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
            name: argocd-clusterprofile-controller
