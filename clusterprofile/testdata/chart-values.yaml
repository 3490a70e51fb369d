# Turns on the parts of the chart that the defaults leave out.
replicaCount: 2
namespaces: ["*"]
providersFrom: {secret: cluster-providers, key: providers.json}
leaderElection: {leaseName: clusterprofile.argoproj.io}
vpa: {enabled: true}
extraVolumes:
  - {name: hub-ca, configMap: {name: hub-ca}}
extraVolumeMounts:
  - {name: hub-ca, mountPath: /etc/hub-ca, readOnly: true}
