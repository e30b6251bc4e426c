---
# Try: kubectl scale stackablescaler queue-worker --replicas 1
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: queue-worker-default
spec:
  # No `replicas`, so that applying this file again does not resize it behind the hooks.
  selector:
    matchLabels:
      app: queue-worker
  template:
    metadata:
      labels:
        app: queue-worker
    spec:
      containers:
        - name: worker
          image: example.com/queue-worker:1
---
apiVersion: autoscaling.statebook.dev/v1alpha1
kind: StackableScaler
metadata:
  name: queue-worker
spec:
  replicas: 3
  clusterRef:
    kind: DemoCluster
    name: queue
  role: worker
  roleGroup: default
