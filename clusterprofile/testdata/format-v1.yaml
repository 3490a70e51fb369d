# A Secret in format version 1. Such Secrets are stored in users' clusters, so
# this file never changes: a new format gets a new file, and still reads this one.
metadata:
  namespace: argocd
  name: cluster-prod
  labels:
    argocd.argoproj.io/secret-type: cluster
    argocd.argoproj.io/cluster-profile-name: prod
    env: prod
  annotations:
    cmpkit.github.io/format-version: "1"
    cmpkit.github.io/access-provider: secretreader
  ownerReferences:
    - apiVersion: multicluster.x-k8s.io/v1alpha1
      kind: ClusterProfile
      name: prod
      uid: uid-1
      controller: true
type: Opaque
stringData:
  name: prod
  server: https://prod.example.com
  config: '{"tlsClientConfig":{"insecure":false,"serverName":"api.prod","caData":"Y2E="},"execProviderConfig":{"command":"/plugins/secretreader","args":["--account","012345678901"],"env":{"REGION":"eu-west-1"},"apiVersion":"client.authentication.k8s.io/v1","provideClusterInfo":true,"config":{"clusterName":"prod-eu"}},"disableCompression":true,"proxyUrl":"socks5://proxy.example.com:1080"}'
