# With no cloud controller: each Node's zone is its Machine's failure domain, on the control plane too.
#   kubectl apply -n NAMESPACE -f zones.yaml
apiVersion: addons.cluster.x-k8s.io/v1alpha1
kind: NodeLabelPolicy
metadata:
  name: zones
spec:
  groupKinds: [ControlPlane, MachineDeployment, MachinePool, MachineSet]
  allowCloudLabels: true
  labelsFrom:
    topology.kubernetes.io/zone: FailureDomain
    topology.kubernetes.io/region: ClusterName
