# Optional: has the controller keep the autoscaler's hints. Needs Kubernetes 1.30 on the management cluster.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- rights.yaml
patches:
- target:
    kind: Deployment
    name: capi-label-sync
  patch: |
    - op: replace
      path: /spec/template/spec/containers/0/args/12
      value: --write-autoscaler-hints=true
