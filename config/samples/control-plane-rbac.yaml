# Lets the controller read a kind of control plane outside controlplane.cluster.x-k8s.io.
# Put in your provider's API group and resource, then:
#   kubectl apply -f control-plane-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capi-label-sync-example-control-planes
rules:
- apiGroups: [controlplane.example.com]
  resources: [examplecontrolplanes]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capi-label-sync-example-control-planes
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: capi-label-sync-example-control-planes
subjects:
- kind: ServiceAccount
  name: capi-label-sync
  namespace: capi-label-sync-system
