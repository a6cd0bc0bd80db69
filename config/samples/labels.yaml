# Labels in any domain for the workers of this namespace's production Clusters.
#   kubectl apply -n NAMESPACE -f labels.yaml
apiVersion: addons.cluster.x-k8s.io/v1alpha1
kind: NodeLabelPolicy
metadata:
  name: production
spec:
  clusterSelector:
    matchLabels:
      env: production
  # These now travel from a group, its template or a Machine to the Nodes.
  include: [example.com/*, "*.example.com/*"]
  # Every selected group gets this, unless it has a value of its own.
  labels:
    example.com/cost-centre: platform
