apiVersion: v2
name: argocd-clusterprofile-controller
description: Keeps one Argo CD cluster Secret for each ClusterProfile
type: application
version: 0.1.0
appVersion: 0.1.0
