apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: script
spec:
  generate:
    command: [sh, render.sh]
