# Values for the argo-cd chart that add cmp-server to the repo server. Set both
# images, and your own plugin.
configs:
  # The chart puts a checksum of these on the pod, so a change rolls it.
  cmp:
    create: true
    plugins:
      kustomize-helm:
        version: v1.0
        generate:
          command: [kustomize, build, --enable-helm, .]
repoServer:
  # Long enough for the renders in flight.
  terminationGracePeriodSeconds: 100
  initContainers:
    - name: cmp-server-install
      image: cmp-server
      args: [install, /var/run/cmpkit]
      resources:
        requests: {cpu: 100m, memory: 64Mi}
        limits: {memory: 128Mi}
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
      volumeMounts:
        - {name: cmp-server-bin, mountPath: /var/run/cmpkit}
    - name: cmp-server
      # Any image with the programs that the plugin runs.
      image: plugin-tools
      command: [/var/run/cmpkit/cmp-server]
      # A native sidecar: the repo server starts after its startup probe passes,
      # and stops before it does.
      restartPolicy: Always
      env:
        - {name: HOME, value: /tmp}
        - {name: ARGOCD_CMP_SERVER_METRICS_ADDRESS, value: ":8086"}
      ports:
        - {name: cmp-metrics, containerPort: 8086}
      startupProbe:
        httpGet: {path: /readyz, port: 8086}
        periodSeconds: 1
        timeoutSeconds: 5
        failureThreshold: 60
      readinessProbe:
        httpGet: {path: /readyz, port: 8086}
        periodSeconds: 10
        timeoutSeconds: 5
      livenessProbe:
        httpGet: {path: /healthz, port: 8086}
        periodSeconds: 30
        timeoutSeconds: 10
      resources:
        requests: {cpu: 100m, memory: 256Mi}
        limits: {memory: 1Gi}
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
      volumeMounts:
        - {name: plugins, mountPath: /home/argocd/cmp-server/plugins}
        - {name: cmp-server-config, mountPath: /home/argocd/cmp-server/config, readOnly: true}
        - {name: cmp-server-bin, mountPath: /var/run/cmpkit, readOnly: true}
        - {name: cmp-server-tmp, mountPath: /tmp}
        - {name: askpass, mountPath: /var/run/askpass, readOnly: true}
  volumes:
    - name: cmp-server-config
      configMap:
        name: argocd-cmp-cm
        items:
          - {key: kustomize-helm.yaml, path: plugin.yaml}
    - name: cmp-server-bin
      emptyDir: {}
    # Not the repo server's /tmp, which holds every repository's checkout.
    - name: cmp-server-tmp
      emptyDir: {sizeLimit: 10Gi}
    # Empty unless the askpass addition is used.
    - name: askpass
      emptyDir: {}
