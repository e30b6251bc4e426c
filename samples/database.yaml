---
# It needs the Secret `postgres`, with the keys host, port, username and password.
# `statebook dev --postgres` starts a server and creates that Secret.
apiVersion: v1
kind: Secret
metadata:
  name: shop-owner
stringData:
  password: change-me
---
apiVersion: db.statebook.dev/v1alpha1
kind: Database
metadata:
  name: shop
spec:
  serverSecretRef:
    name: postgres
  passwordSecretRef:
    name: shop-owner
  connectionLimit: 20
