---
# The machine and the Secret `ssh` are those of `statebook dev --sshd 1`.
apiVersion: v1
kind: Secret
metadata:
  name: valkey-admin
stringData:
  password: only-for-trying-this
---
apiVersion: cache.statebook.dev/v1alpha1
kind: Cache
metadata:
  name: sessions
spec:
  machines:
    - {name: host1, address: 127.0.2.1, port: 2201}
  port: 6390
---
apiVersion: cache.statebook.dev/v1alpha1
kind: CacheUser
metadata:
  name: shop
spec:
  cacheRef: {name: sessions}
