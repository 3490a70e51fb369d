apiVersion: v1
data:
  colour: teal
  greeting: Hello from test
  tier: gold
kind: ConfigMap
metadata:
  name: test
  namespace: default
---
apiVersion: v1
kind: Service
metadata:
  name: test
  namespace: default
spec:
  ports:
  - port: 80
    targetPort: 8080
  selector:
    app: test
