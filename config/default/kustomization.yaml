# What `capi-label-sync manifests` prints. Run `cargo xtask generate` after a change under config/.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- ../crd
- ../rbac
- ../manager
labels:
- pairs:
    app.kubernetes.io/name: capi-label-sync
    cluster.x-k8s.io/provider: addon-label-sync
