apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {tier: front}}
spec:
  template:
    spec:
      initContainers: [{name: migrate, image: "mirror.example.com/migrate:3"}]
      containers: [{name: web, image: "nginx:1.27"}]
