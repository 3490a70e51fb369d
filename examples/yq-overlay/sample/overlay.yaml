metadata:
  namespace: yq-overlay-sample
  labels:
    environment: production
