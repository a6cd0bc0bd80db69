# addon-components.yaml. `clusterctl upgrade` drops arguments added by hand, so settings are variables.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../default
patches:
- target:
    kind: Deployment
  path: variables.yaml
