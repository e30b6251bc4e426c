---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: caches.cache.statebook.dev
spec:
  group: cache.statebook.dev
  scope: Namespaced
  names: {kind: Cache, plural: caches, singular: cache}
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
              required: [machines, port]
              properties:
                machines:
                  description: The one machine that it runs on. The operator must know its host key.
                  type: array
                  minItems: 1
                  maxItems: 1
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: a cache cannot move to another machine
                  items:
                    type: object
                    required: [address]
                    properties:
                      name: {type: string, maxLength: 253}
                      address: {type: string, maxLength: 253}
                      port: {type: integer}
                      user: {type: string, maxLength: 64}
                port:
                  description: Where Valkey listens.
                  type: integer
                  minimum: 1024
                  maximum: 65535
                maxMemoryMiB:
                  type: integer
                  default: 64
                  minimum: 8
            status:
              type: object
              properties:
                endpoint:
                  type: object
                  properties:
                    host: {type: string}
                    port: {type: integer}
