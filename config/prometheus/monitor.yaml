apiVersion: v1
kind: Service
metadata:
  name: capi-label-sync-metrics
  namespace: capi-label-sync-system
  labels:
    app.kubernetes.io/name: capi-label-sync
spec:
  selector:
    app.kubernetes.io/name: capi-label-sync
  ports:
  - name: metrics
    port: 8080
    targetPort: metrics
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: capi-label-sync
  namespace: capi-label-sync-system
  labels:
    app.kubernetes.io/name: capi-label-sync
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: capi-label-sync
  endpoints:
  - port: metrics
    # The `namespace` of a series is the Cluster's, and must not be replaced by the pod's.
    honorLabels: true
