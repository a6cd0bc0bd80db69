# Carries one host's disk list, and the label that makes Longhorn read it, from its Machine to its Node.
#   kubectl apply -n NAMESPACE -f longhorn.yaml
apiVersion: addons.cluster.x-k8s.io/v1alpha1
kind: NodeLabelPolicy
metadata:
  name: longhorn
spec:
  include: [node.longhorn.io/*]
  includeAnnotations: [node.longhorn.io/*]
