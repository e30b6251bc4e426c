---
# A VidraResource can do only what its service account can.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: deployer
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: deployer
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: edit
subjects:
  - kind: ServiceAccount
    name: deployer
---
apiVersion: sync.statebook.dev/v1alpha1
kind: VidraResource
metadata:
  name: greeting
spec:
  destination:
    serviceAccountName: deployer
  manifest: |
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: greeting
    data:
      text: hello
