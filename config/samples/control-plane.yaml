# Labels for control plane Nodes, which a policy reaches only if it lists ControlPlane.
#   kubectl apply -n NAMESPACE -f control-plane.yaml
apiVersion: addons.cluster.x-k8s.io/v1alpha1
kind: NodeLabelPolicy
metadata:
  name: control-plane
spec:
  groupKinds: [ControlPlane]
  labels:
    example.com/backup: etcd
