apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: argocd

labels:
  - pairs:
      app.kubernetes.io/name: argocd-clusterprofile-controller
    includeSelectors: true

resources:
  - deployment.yaml
  - rbac.yaml

configMapGenerator:
  - name: argocd-clusterprofile-controller
    files:
      - providers.yaml
    options:
      # The controller reloads the file, so a change needs no new pod.
      disableNameSuffixHash: true
