# For the workload cluster: sends pods with runtimeClassName: spin to the Nodes that wasm.yaml labels.
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: spin
handler: spin
scheduling:
  nodeSelector:
    runtime: spin
