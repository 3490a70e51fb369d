apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: every-field
  labels:
    team: platform
spec:
  version: v2.1
  init:
    command: [sh, -c]
    args: [echo preparing >&2]
  generate:
    command: [cat]
    args: [manifests.yaml]
  discover:
    find:
      glob: "**/manifests.yaml"
  parameters:
    static:
      - name: replicas
        title: Replicas
        tooltip: How many pods to run
        required: true
        itemType: number
        string: "2"
      - name: zones
        collectionType: array
        array: [east, west]
      - name: labels
        collectionType: map
        map: {tier: web}
    dynamic:
      command: [cat, parameters.json]
  preserveFileMode: true
  provideGitCreds: true
