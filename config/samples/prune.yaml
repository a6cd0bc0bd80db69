# Removes the labels in two domains that were put on Nodes by hand.
#   kubectl apply -n NAMESPACE -f prune.yaml
# It starts as a dry run. Read the "Would change" column of `kubectl get nlp`, then set dryRun to false.
apiVersion: addons.cluster.x-k8s.io/v1alpha1
kind: NodeLabelPolicy
metadata:
  name: prune
spec:
  dryRun: true
  # Only keys that are in scope are pruned. node.cluster.x-k8s.io always is.
  include: [example.com/*]
  prune: [example.com/*, node.cluster.x-k8s.io/*]
