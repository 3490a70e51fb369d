apiVersion: v1
kind: Namespace
metadata:
  name: argocd
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: Secret
metadata: {name: argocd-redis}
stringData: {auth: test}
---
apiVersion: v1
kind: Secret
metadata: {name: secrets-plugin-env}
stringData: {VAULT_ADDR: "http://10.88.0.1:8200", VAULT_TOKEN: test}
