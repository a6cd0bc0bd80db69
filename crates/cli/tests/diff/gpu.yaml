apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineDeployment
metadata:
  name: gpu
  namespace: prod
  labels:
    node.cluster.x-k8s.io/tier: gold
spec:
  clusterName: prod
  replicas: 3
  selector:
    matchLabels:
      pool: gpu
  template:
    metadata:
      labels:
        pool: gpu
        node-role.kubernetes.io/gpu: ""
    spec:
      clusterName: prod
      version: v1.33.1
      failureDomain: rack-1
      nodeDrainTimeout: 5m
      bootstrap:
        configRef:
          apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
          kind: KubeadmConfigTemplate
          name: gpu
      infrastructureRef:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
        kind: Metal3MachineTemplate
        name: gpu
