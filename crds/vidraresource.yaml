---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: vidraresources.sync.statebook.dev
spec:
  group: sync.statebook.dev
  scope: Namespaced
  names:
    kind: VidraResource
    plural: vidraresources
    singular: vidraresource
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Objects, type: integer, jsonPath: .status.objects}
        - {name: Namespace, type: string, jsonPath: .spec.destination.namespace, priority: 1}
        - {name: Cluster, type: string, jsonPath: .status.cluster.server, priority: 1}
      schema:
        openAPIV3Schema:
          description: Keeps a cluster matching a manifest.
          type: object
          required: [spec]
          properties:
            spec:
              description: What is wanted.
              type: object
              required: [manifest]
              properties:
                manifest:
                  description: Kubernetes objects as YAML or JSON documents or Lists. At most 1 MiB and 1000 objects.
                  type: string
                  x-kubernetes-validations:
                    - rule: size(bytes(self)) <= 1048576
                      message: is too large to store. The limit is 1048576 bytes (1 MiB), so split it
                  maxLength: 1048576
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
                  description: How often the manifest is applied again, which repairs drift in another cluster.
                  type: string
                  default: 10m
                  maxLength: 32
                  x-kubernetes-validations:
                    - rule: >-
                        self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) >= duration('1s') && duration(self) <= duration('8760h')
                      message: must be a duration from 1s to 8760h, such as 30s, 5m or 1h30m
                prune:
                  description: Whether an object that leaves the manifest is deleted. If not, it is only no longer managed.
                  type: boolean
                  default: true
                wait:
                  description: Whether Ready also needs workloads to have rolled out, Jobs to have succeeded and custom resources to be Ready.
                  type: boolean
                  default: false
                timeout:
                  description: With wait, how long the objects may take to become healthy before that is an error.
                  type: string
                  default: 5m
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
                managedResources:
                  description: The inventory, in the order of applying. An object is listed before it is created, and until it has gone.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    description: One object, whatever its API version.
                    type: object
                    required: [kind, name]
                    properties:
                      group:
                        description: Its API group. Absent for the core group.
                        type: string
                      kind:
                        description: Its kind.
                        type: string
                      namespace:
                        description: Its namespace. Absent if it is cluster-scoped.
                        type: string
                      name:
                        description: Its name.
                        type: string
                objects:
                  description: The length of the inventory.
                  type: integer
                jobs:
                  description: The Jobs that delete themselves and have run, which are not made again until they change.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    description: One Job.
                    type: object
                    required: [namespace, name, digest]
                    properties:
                      namespace:
                        description: Its namespace.
                        type: string
                      name:
                        description: Its name.
                        type: string
                      digest:
                        description: A hash of the content with which it ran.
                        type: string
                waiting:
                  description: With wait, present while some object is not healthy.
                  type: object
                  required: [since, generation]
                  properties:
                    since:
                      description: When the timeout began.
                      type: string
                      format: date-time
                    generation:
                      description: The generation for which it began.
                      type: integer
                cluster:
                  description: The remote cluster that holds the inventory.
                  type: object
                  properties:
                    server:
                      description: Its address.
                      type: string
                    uid:
                      description: The uid of its namespace kube-system, if the kubeconfig's user may read that.
                      type: string
