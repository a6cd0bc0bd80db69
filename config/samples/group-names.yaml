# Keeps other pods off one group. Its object's name or its nodegroup name will do.
#   kubectl apply -n NAMESPACE -f group-names.yaml
apiVersion: addons.cluster.x-k8s.io/v1alpha1
kind: NodeLabelPolicy
metadata:
  name: gpu-only
spec:
  groupNames: [gpu]
  taints:
  - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
