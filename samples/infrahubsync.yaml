---
# It waits for the Secret `infrahub`, with an API key under `token`. Put in your server's address first.
# The service account is in vidraresource.yaml.
apiVersion: sync.statebook.dev/v1alpha1
kind: InfrahubSync
metadata:
  name: webservers
spec:
  source:
    infrahubAPIURL: https://infrahub.example.com
    artefactName: webserver-manifest
    credentialsSecretRef:
      name: infrahub
  destination:
    serviceAccountName: deployer
