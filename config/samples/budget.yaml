# A budget to start from. In the controller's namespace it covers the whole fleet:
#   kubectl apply -n capi-label-sync-system -f budget.yaml
# In any other, it covers that namespace's Clusters.
apiVersion: addons.cluster.x-k8s.io/v1alpha1
kind: NodeLabelBudget
metadata:
  name: fleet
spec:
  # Time to notice a mistake and undo it, before any Node changes.
  delaySeconds: 60
  maxNodes: 10%
  # Kubernetes takes about 50 s to call a silent Node NotReady.
  intervalSeconds: 90
  maxClusters: 1
