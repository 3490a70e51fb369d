image: {repository: localhost/clusterprofile, tag: test}
tolerations: [{key: no-registry, operator: Exists}]
providers:
  - name: token-file
    execConfig: {apiVersion: client.authentication.k8s.io/v1, command: cat, args: [/no-token]}
