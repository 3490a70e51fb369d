apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
featureGates: {KubeletInUserNamespace: true}
# Only pods whose images are loaded tolerate this, so nothing is ever pulled.
registerWithTaints: [{key: no-registry, effect: NoSchedule}]
cgroupDriver: cgroupfs
failSwapOn: false
makeIPTablesUtilChains: false
resolvConf: ""
volumePluginDir: /var/lib/node/volume-plugins
# The disk is the host's, however full.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 1Mi}
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
