providers:
  - name: secretreader
    execConfig:
      apiVersion: client.authentication.k8s.io/v1
      command: /plugins/secretreader
      args: [--account, "012345678901"]
      env:
        - name: REGION
          value: eu-west-1
      provideClusterInfo: true
  - name: oidc
    execConfig:
      apiVersion: client.authentication.k8s.io/v1beta1
      command: kubelogin
      installHint: Add kubelogin to the Argo CD image.
