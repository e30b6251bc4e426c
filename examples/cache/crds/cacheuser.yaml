---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cacheusers.cache.statebook.dev
spec:
  group: cache.statebook.dev
  scope: Namespaced
  names: {kind: CacheUser, plural: cacheusers, singular: cacheuser}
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
              required: [cacheRef]
              properties:
                cacheRef:
                  description: A Cache in this namespace.
                  type: object
                  required: [name]
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: a user cannot move to another cache
                  properties:
                    name: {type: string, maxLength: 253}
                readOnly:
                  type: boolean
                  default: false
                writeConnectionSecretToRef:
                  description: The Secret for its login. By default, its name with -cache.
                  type: object
                  required: [name]
                  properties:
                    name: {type: string}
