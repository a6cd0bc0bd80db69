apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: east, namespace: prod, labels: {env: prod}}
spec:
  topology:
    classRef: {name: standard}
    version: v1.33.1
    variables:
    - {name: size, value: large}
    workers:
      machineDeployments:
      - {class: general, name: web, replicas: 3, metadata: {labels: {}}}
      machinePools:
      - {class: batch, name: jobs}
