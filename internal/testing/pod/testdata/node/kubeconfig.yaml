apiVersion: v1
kind: Config
current-context: node
contexts: [{name: node, context: {cluster: node, user: admin, namespace: argocd}}]
clusters: [{name: node, cluster: {server: "https://10.88.0.1", certificate-authority: apiserver.crt}}]
users: [{name: admin, user: {tokenFile: token}}]
