# A first value for a label that the GPU operator changes during a driver upgrade.
#   kubectl apply -n NAMESPACE -f initial-labels.yaml
apiVersion: addons.cluster.x-k8s.io/v1alpha1
kind: NodeLabelPolicy
metadata:
  name: gpu-driver
spec:
  groupNames: [gpu]
  initialLabels:
    nvidia.com/gpu.deploy.driver: "true"
