# `cargo xtask generate` writes these files from the types in crates/api.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- nodelabelbudgets.yaml
- nodelabelpolicies.yaml
- nodelabelreports.yaml
