---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gitsyncs.sync.statebook.dev
spec:
  group: sync.statebook.dev
  scope: Namespaced
  names:
    kind: GitSync
    plural: gitsyncs
    singular: gitsync
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: URL, type: string, jsonPath: .spec.source.url}
        - {name: Ref, type: string, jsonPath: .spec.source.ref}
        - {name: Children, type: string, jsonPath: '.status.conditions[?(@.type=="ChildrenReady")].status'}
        - {name: Revision, type: string, jsonPath: .status.revision, priority: 1}
      schema:
        openAPIV3Schema:
          description: Keeps a VidraResource with the manifests under one path of a git repository.
          type: object
          required: [spec]
          properties:
            spec:
              description: What is wanted.
              type: object
              required: [source]
              properties:
                source:
                  description: The files to follow.
                  type: object
                  required: [url]
                  properties:
                    url:
                      description: The repository's address.
                      type: string
                      maxLength: 2048
                      x-kubernetes-validations:
                        - rule: >-
                            self.matches('^((https?|git)://|ssh://([^/@: ]+@)?)[^/@ ]+(/.*)?$')
                            || self.matches('^[^/@: ]+@[^/@: ]+:[^@ ]+$')
                          message: >-
                            must be an https://, http:// or git:// address without a user or password,
                            or ssh://user@host/path or user@host:path
                    ref:
                      description: A branch, a tag, a name that starts with refs/, or a commit's whole id. By default the repository's HEAD.
                      type: string
                      maxLength: 255
                    path:
                      description: >-
                        A file, a Kustomize folder, or a folder whose .yaml, .yml and .json files are read at any depth.
                        By default the root.
                      type: string
                      maxLength: 1024
                    exclude:
                      description: Files to leave out, as the lines of a .gitignore in the folder at path.
                      type: array
                      maxItems: 100
                      items:
                        description: A pattern, such as values.yaml, /tests/ or *.json.
                        type: string
                        minLength: 1
                        maxLength: 1024
                    credentialsSecretRef:
                      description: >-
                        The Secret in this namespace with the keys username and password, or token, and optionally
                        ca.crt. For SSH, identity (or ssh-privatekey) and known_hosts. Without it, requests are anonymous.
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
                revision:
                  description: What the VidraResource holds, as commit:path, and a hash of exclude if it is set. Absent while the sync has a problem.
                  type: string
