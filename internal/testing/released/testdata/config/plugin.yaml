kind: ConfigManagementPlugin
metadata: {name: script}
spec:
  version: v1
  discover: {fileName: marker}
  generate:
    command: [sh, -c]
    args:
      - |
        echo "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {root: '${CMPKIT_REPO_ROOT:+is set}'}}"
