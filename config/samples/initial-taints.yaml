# Holds pods off each new Node until Cilium lifts the taint. Nodes that are there already never get it.
#   kubectl apply -n NAMESPACE -f initial-taints.yaml
apiVersion: addons.cluster.x-k8s.io/v1alpha1
kind: NodeLabelPolicy
metadata:
  name: cilium
spec:
  initialTaints:
  - {key: node.cilium.io/agent-not-ready, value: "true", effect: NoSchedule}
