apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app: web
    environment: production
  name: web
  namespace: yq-overlay-sample
spec:
  replicas: 2
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      containers:
      - envFrom:
        - configMapRef:
            name: web
        image: nginx:1.27
        name: web
        ports:
        - containerPort: 80
---
apiVersion: v1
kind: Service
metadata:
  labels:
    environment: production
  name: web
  namespace: yq-overlay-sample
spec:
  ports:
  - port: 80
  selector:
    app: web
---
apiVersion: v1
data:
  GREETING: Grüß dich
kind: ConfigMap
metadata:
  labels:
    environment: production
  name: web
  namespace: yq-overlay-sample
