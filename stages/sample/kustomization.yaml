apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - all.yaml # the chart's objects
labels:
  - pairs:
      team: shop
patches:
  - path: limits.yaml
    target:
      kind: Deployment
