apiVersion: apps/v1
kind: Deployment
metadata:
  name: argocd-repo-server
spec:
  template:
    spec:
      initContainers:
        # Listed so that it stays before the sidecar.
        - name: cmp-server-install
        - name: cmp-server
          env:
            - {name: ARGOCD_CMP_SERVER_FAIL_ON_EMPTY, value: "true"}
