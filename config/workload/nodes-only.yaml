apiVersion: v1
kind: ServiceAccount
metadata:
  name: capi-label-sync
  namespace: kube-system
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capi-label-sync-nodes
rules:
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capi-label-sync-nodes
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: capi-label-sync-nodes
subjects:
- kind: ServiceAccount
  name: capi-label-sync
  namespace: kube-system
