# For a workload cluster: an identity with rights on Nodes alone, to use in place of its admin kubeconfig.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- nodes-only.yaml
labels:
- pairs:
    app.kubernetes.io/name: capi-label-sync
