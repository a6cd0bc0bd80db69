# Lets pods run on control plane Nodes, on each replacement too.
#   kubectl apply -n NAMESPACE -f absent-taints.yaml
apiVersion: addons.cluster.x-k8s.io/v1alpha1
kind: NodeLabelPolicy
metadata:
  name: schedulable-control-plane
spec:
  groupKinds: [ControlPlane]
  absentTaints:
  - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
