apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata: {name: standard}
spec:
  infrastructure:
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: AWSClusterTemplate, name: standard}
  controlPlane:
    templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: AWSManagedControlPlaneTemplate, name: standard}
  workers:
    machineDeployments:
    - class: general
      metadata: {labels: {node.cluster.x-k8s.io/disk: hdd}}
      bootstrap:
        templateRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, name: standard}
      infrastructure:
        templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: AWSMachineTemplate, name: standard}
    machinePools:
    - class: batch
      bootstrap:
        templateRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, name: standard}
      infrastructure:
        templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: AWSMachinePoolTemplate, name: standard}
  variables:
  - {name: size, required: true, schema: {openAPIV3Schema: {type: string}}}
  - {name: poolMax, schema: {openAPIV3Schema: {type: integer, default: 5}}}
  - {name: password, schema: {openAPIV3Schema: {type: string, default: none}}}
  - {name: note, schema: {openAPIV3Schema: {type: string}}}
  patches:
  - name: machine
    definitions:
    - selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: AWSMachineTemplate
        matchResources: {machineDeploymentClass: {names: [general]}}
      jsonPatches:
      - {op: replace, path: /spec/template/spec/instanceType, valueFrom: {template: "m6i.{{ .size }}"}}
      - {op: add, path: /spec/template/spec/login, valueFrom: {variable: password}}
  - name: pool
    definitions:
    - selector:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: AWSMachinePoolTemplate
        matchResources: {machinePoolClass: {names: ["*"]}}
      jsonPatches:
      - {op: add, path: /spec/template/spec/maxSize, valueFrom: {variable: poolMax}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSClusterTemplate
metadata: {name: standard}
spec: {template: {spec: {region: eu-west-1}}}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: AWSManagedControlPlaneTemplate
metadata: {name: standard}
spec: {template: {spec: {logging: basic}}}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: {name: standard}
spec: {template: {spec: {verbosity: 1}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata: {name: standard}
spec: {template: {spec: {instanceType: none, ami: ami-1}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachinePoolTemplate
metadata: {name: standard}
spec: {template: {spec: {launchTemplate: {type: spot}}}}
