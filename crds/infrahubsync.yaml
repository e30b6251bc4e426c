---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: infrahubsyncs.sync.statebook.dev
spec:
  group: sync.statebook.dev
  scope: Namespaced
  names:
    kind: InfrahubSync
    plural: infrahubsyncs
    singular: infrahubsync
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Artefact, type: string, jsonPath: .spec.source.artefactName}
        - {name: Branch, type: string, jsonPath: .spec.source.targetBranch}
        - {name: Artifacts, type: integer, jsonPath: .status.artifacts}
        - {name: Children, type: string, jsonPath: '.status.conditions[?(@.type=="ChildrenReady")].status'}
      schema:
        openAPIV3Schema:
          description: Keeps one VidraResource for each Infrahub artifact of one name.
          type: object
          required: [spec]
          properties:
            spec:
              description: What is wanted.
              type: object
              required: [source]
              properties:
                source:
                  description: The artifacts to follow.
                  type: object
                  required: [infrahubAPIURL, artefactName]
                  properties:
                    infrahubAPIURL:
                      description: Infrahub's address, without /api or /graphql. Redirects are not followed.
                      type: string
                      maxLength: 2048
                      x-kubernetes-validations:
                        - rule: self.matches('^https?://[^/@ ]+(/.*)?$')
                          message: must be an https:// or http:// address without a user or password
                    artefactName:
                      description: The artifacts' name. Infrahub has one of that name for each target.
                      type: string
                      minLength: 1
                      maxLength: 1024
                    targetBranch:
                      description: The Infrahub branch.
                      type: string
                      minLength: 1
                      maxLength: 255
                      default: main
                    targetDate:
                      description: The moment to read, as an ISO 8601 time or as an age such as 90m or 2d. By default now.
                      type: string
                      maxLength: 64
                    credentialsSecretRef:
                      description: >-
                        The Secret in this namespace with the key token (an API key), or username and password, and
                        optionally ca.crt. Without it, requests are anonymous.
                      type: object
                      required: [name]
                      properties:
                        name:
                          description: The Secret's name.
                          type: string
                          maxLength: 253
                          pattern: '^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$'
                destination:
                  description: Where the objects go, and with whose rights.
                  type: object
                  default: {}
                  x-kubernetes-validations:
                    - rule: has(self.kubeconfigSecretRef) == has(oldSelf.kubeconfigSecretRef)
                      fieldPath: .kubeconfigSecretRef
                      message: cannot be added or removed, because the objects would stay in the old cluster
                  properties:
                    namespace:
                      description: The namespace of objects that name none. By default this object's.
                      type: string
                      maxLength: 63
                      pattern: '^[a-z0-9]([a-z0-9-]*[a-z0-9])?$'
                    serviceAccountName:
                      description: The service account, in this object's namespace, whose rights are used in the local cluster.
                      default: default
                      type: string
                      maxLength: 253
                      pattern: '^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$'
                    kubeconfigSecretRef:
                      description: >-
                        The Secret in this namespace with the kubeconfig of another cluster, whose user is then used in
                        place of the service account. It may have no exec plugin and name no file.
                      type: object
                      required: [name]
                      properties:
                        name:
                          description: The Secret's name.
                          type: string
                          maxLength: 253
                          pattern: '^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$'
                        key:
                          description: The key that holds the kubeconfig.
                          type: string
                          minLength: 1
                          maxLength: 253
                          default: kubeconfig
                interval:
                  description: The pause between polls.
                  type: string
                  default: 1m
                  maxLength: 32
                  x-kubernetes-validations:
                    - rule: >-
                        self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) >= duration('1s') && duration(self) <= duration('8760h')
                      message: must be a duration from 1s to 8760h, such as 30s, 5m or 1h30m
                allowEmpty:
                  description: Whether a source with nothing in it, or an artifact without objects, may delete what was synced.
                  type: boolean
                  default: false
                wait:
                  description: Passed on to each VidraResource, which is then Ready only when its objects are healthy.
                  type: boolean
                timeout:
                  description: Passed on to each VidraResource along with wait. How long its objects may take to become healthy.
                  type: string
                  maxLength: 32
                  x-kubernetes-validations:
                    - rule: >-
                        self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) >= duration('1s') && duration(self) <= duration('8760h')
                      message: must be a duration from 1s to 8760h, such as 30s, 5m or 1h30m
            status:
              description: What was found and done.
              type: object
              properties:
                artifacts:
                  description: How many artifacts have a VidraResource.
                  type: integer
