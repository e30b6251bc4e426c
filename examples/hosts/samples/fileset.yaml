---
# The machines and the Secret are those of `statebook dev --sshd 3`.
apiVersion: hosts.statebook.dev/v1alpha1
kind: FileSet
metadata:
  name: shop
spec:
  sshSecretRef: {name: ssh}
  hosts:
    - {name: host1, address: 127.0.2.1, port: 2201}
    - {name: host2, address: 127.0.2.2, port: 2202}
    - {name: host3, address: 127.0.2.3, port: 2203}
  batchSize: 2
  files:
    - name: index.html
      content: |
        <h1>Welcome to the shop</h1>
  settings:
    currency: EUR
