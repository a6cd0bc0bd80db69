# Written by `cargo xtask generate` from config/clusterctl/metadata.yaml.
apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3
kind: Metadata
releaseSeries:
- major: 0
  minor: 1
  contract: v1beta2
