metadata:
  namespace: production
  labels:
    environment: production
