apiVersion: v1
kind: Namespace
metadata:
  name: capi-label-sync-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
