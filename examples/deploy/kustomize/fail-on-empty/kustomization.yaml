# Makes a plugin.yaml's command that prints no objects an error, so that Argo CD
# prunes nothing. List it after cmp-server.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: repo-server.yaml
