---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: filesets.hosts.statebook.dev
spec:
  group: hosts.statebook.dev
  scope: Namespaced
  names:
    kind: FileSet
    plural: filesets
    singular: fileset
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [hosts, sshSecretRef]
              properties:
                hosts:
                  description: The machines. One that leaves the list loses the files.
                  type: array
                  items:
                    type: object
                    required: [address]
                    properties:
                      name: {type: string}
                      address: {type: string}
                      port: {type: integer}
                      user: {type: string}
                sshSecretRef:
                  description: A Secret with known_hosts, and ssh-privatekey or password.
                  type: object
                  required: [name]
                  properties:
                    name: {type: string}
                files:
                  description: Files to keep, word for word. One that leaves the list is removed.
                  type: array
                  default: []
                  maxItems: 100
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name, content]
                    properties:
                      # The playbook relies on this: no path, no variable, and none of its own files.
                      name:
                        type: string
                        maxLength: 100
                        pattern: ^[A-Za-z0-9_][A-Za-z0-9._-]*$
                        x-kubernetes-validations:
                          - rule: self != 'settings.toml'
                            message: settings.toml is made from spec.settings
                      content: {type: string}
                settings:
                  description: Written to settings.toml, with the machine's own name.
                  type: object
                  default: {}
                  additionalProperties: {type: string}
                batchSize:
                  description: How many machines are changed and reloaded at a time.
                  type: integer
                  default: 1
                  minimum: 1
