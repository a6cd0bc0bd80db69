# Makes one Machine an exception: groups and policies let go of these keys there, and nothing is removed.
#   kubectl patch machine NAME -n NAMESPACE --type merge --patch-file ignore.yaml
metadata:
  annotations:
    label-sync.addons.cluster.x-k8s.io/ignore: node.cluster.x-k8s.io/tier, example.com/team, nvidia.com/gpu
