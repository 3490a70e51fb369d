# The controller of ../kustomize, watching every namespace.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: argocd

labels:
  - pairs:
      app.kubernetes.io/name: argocd-clusterprofile-controller

resources:
  - ../kustomize
  - rbac.yaml

patches:
  - target: {kind: Deployment, name: argocd-clusterprofile-controller}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --cluster-profile-namespaces=*
