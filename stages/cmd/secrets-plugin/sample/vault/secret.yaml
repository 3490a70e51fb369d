apiVersion: v1
kind: Secret
metadata:
  name: api
stringData:
  token: <path:secret/data/shop/api#token>
  region: <path:secret/data/shop/api#region | default eu-west>
