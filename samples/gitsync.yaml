---
# It waits for the Secret `git`, with `username` and `password`. Put in your repository's address first.
# The service account is in vidraresource.yaml.
apiVersion: sync.statebook.dev/v1alpha1
kind: GitSync
metadata:
  name: storefront
spec:
  source:
    url: https://git.example.com/shop/storefront.git
    ref: main
    path: deploy
    credentialsSecretRef:
      name: git
  destination:
    serviceAccountName: deployer
