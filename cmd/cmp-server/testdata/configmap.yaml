apiVersion: v1
kind: ConfigMap
metadata:
  name: plugins
data:
  notes.txt: Two plugins share this ConfigMap.
  first.yaml: |
    apiVersion: argoproj.io/v1alpha1
    kind: ConfigManagementPlugin
    metadata:
      name: first
    spec:
      generate:
        command: [cat, first.yaml]
      discover:
        fileName: first.yaml
  second.yaml: |
    apiVersion: argoproj.io/v1alpha1
    kind: ConfigManagementPlugin
    metadata:
      name: second
    spec:
      version: v1
      generate:
        command: [cat, second.yaml]
