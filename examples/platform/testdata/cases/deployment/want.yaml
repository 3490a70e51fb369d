apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    owner: shop
    tier: front
  name: web
spec:
  template:
    spec:
      containers:
      - image: mirror.example.com/nginx:1.27
        name: web
      initContainers:
      - image: mirror.example.com/migrate:3
        name: migrate
