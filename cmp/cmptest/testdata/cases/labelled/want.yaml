apiVersion: v1
kind: Service
metadata:
  labels:
    tier: prod
  name: web
