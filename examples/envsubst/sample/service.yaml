apiVersion: v1
kind: Service
metadata:
  name: $ARGOCD_APP_NAME
  namespace: $ARGOCD_APP_NAMESPACE
spec:
  selector:
    app: $ARGOCD_APP_NAME
  ports:
    - port: 80
      targetPort: 8080
