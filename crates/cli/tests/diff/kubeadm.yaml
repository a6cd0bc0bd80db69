apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata: {name: prod, namespace: prod, labels: {env: prod}}
spec:
  controlPlaneRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta1, kind: KubeadmControlPlane, name: plane}
  infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: AWSCluster, name: prod}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSCluster
metadata: {name: prod, namespace: prod}
spec: {region: eu-west-1}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta1
kind: KubeadmControlPlane
metadata: {name: plane, namespace: prod}
spec:
  replicas: 3
  version: v1.33.1
  machineTemplate:
    nodeDrainTimeout: 5m
    infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: AWSMachineTemplate, name: plane}
  kubeadmConfigSpec:
    clusterConfiguration: {clusterName: prod}
    initConfiguration: {nodeRegistration: {name: host}}
    joinConfiguration: {nodeRegistration: {name: host}}
    files:
    - {path: /etc/registry, content: hunter2}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: MachinePool
metadata: {name: batch, namespace: prod}
spec:
  clusterName: prod
  replicas: 2
  template:
    spec:
      clusterName: prod
      version: v1.33.0
      bootstrap:
        configRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta1, kind: KubeadmConfig, name: batch}
      infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: AWSMachinePool, name: batch}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachinePool
metadata: {name: batch, namespace: prod}
spec:
  maxSize: 9
  awsLaunchTemplate: {instanceType: m6i.large, rootVolume: {size: 20}}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
kind: KubeadmConfig
metadata: {name: batch, namespace: prod}
spec: {verbosity: 1}
