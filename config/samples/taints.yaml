# Reserves the Nodes of each group labelled accelerator=gpu for the pods that tolerate the taint.
#   kubectl apply -n NAMESPACE -f taints.yaml
apiVersion: addons.cluster.x-k8s.io/v1alpha1
kind: NodeLabelPolicy
metadata:
  name: gpu
spec:
  groupSelector:
    matchLabels:
      accelerator: gpu
  labels:
    example.com/gpu: "true"
  annotations:
    example.com/contact: ML platform team
  taints:
  - {key: example.com/gpu, value: "true", effect: NoSchedule}
