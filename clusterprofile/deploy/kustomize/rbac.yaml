apiVersion: v1
kind: ServiceAccount
metadata:
  name: argocd-clusterprofile-controller
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: argocd-clusterprofile-controller
rules:
  - apiGroups: [multicluster.x-k8s.io]
    resources: [clusterprofiles]
    # patch only removes the finalizer that argoproj-labs' controller leaves.
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [argocd-clusterprofile-controller, clusterprofile.argoproj.io]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: argocd-clusterprofile-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: argocd-clusterprofile-controller
subjects:
  - kind: ServiceAccount
    name: argocd-clusterprofile-controller
