---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databases.db.statebook.dev
spec:
  group: db.statebook.dev
  scope: Namespaced
  names:
    kind: Database
    plural: databases
    singular: database
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Database, type: string, jsonPath: .status.database}
        - {name: Owner, type: string, jsonPath: .status.owner}
      schema:
        openAPIV3Schema:
          description: A database on a PostgreSQL server, and the role that owns it.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: has(self.spec.name) || size(self.metadata.name) <= 63
              message: PostgreSQL's names have at most 63 bytes, so set a shorter spec.name
          properties:
            spec:
              description: The database that is wanted.
              type: object
              required: [serverSecretRef]
              x-kubernetes-validations:
                - rule: has(self.name) == has(oldSelf.name) && (!has(self.name) || self.name == oldSelf.name)
                  fieldPath: .name
                  message: is immutable, because the data would stay in the old database
                - rule: has(self.owner) == has(oldSelf.owner) && (!has(self.owner) || self.owner == oldSelf.owner)
                  fieldPath: .owner
                  message: is immutable, because the tables would stay with the old role
                - rule: "!has(self.generatePassword) || !self.generatePassword || has(self.writeConnectionSecretToRef)"
                  fieldPath: .generatePassword
                  message: needs writeConnectionSecretToRef, which is where the password is kept
                - rule: "!has(self.generatePassword) || !self.generatePassword || !has(self.passwordSecretRef)"
                  fieldPath: .generatePassword
                  message: does not go with passwordSecretRef; keep one
              properties:
                serverSecretRef:
                  description: >-
                    The Secret in this namespace with the server's address and an administrator's login.
                    Its keys are host, username and password, and optionally port, dbname, sslmode and ca.crt. Immutable.
                  type: object
                  required: [name]
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: is immutable, because the data would stay on the old server
                  properties:
                    name:
                      description: The Secret's name.
                      type: string
                      minLength: 1
                      maxLength: 253
                name:
                  description: The database's name, by default this object's. Immutable.
                  type: string
                  maxLength: 63
                  pattern: '^[^\x00-\x1f]+$'
                  x-kubernetes-validations:
                    - rule: size(bytes(self)) <= 63
                      message: PostgreSQL's names have at most 63 bytes
                owner:
                  description: The name of the role that owns the database, by default the database's. Immutable.
                  type: string
                  maxLength: 63
                  pattern: '^[^\x00-\x1f]+$'
                  x-kubernetes-validations:
                    - rule: size(bytes(self)) <= 63
                      message: PostgreSQL's names have at most 63 bytes
                passwordSecretRef:
                  description: >-
                    The Secret in this namespace with the owner's password. With it, this object creates the
                    role, follows the password and drops the role. Without it or generatePassword, the role must exist and is used as it is.
                  type: object
                  required: [name]
                  properties:
                    name:
                      description: The Secret's name.
                      type: string
                      minLength: 1
                      maxLength: 253
                    key:
                      description: The key that holds the password.
                      type: string
                      minLength: 1
                      maxLength: 253
                      default: password
                generatePassword:
                  description: >-
                    Make the owner's password, once, and keep it in the connection Secret. The role is managed
                    as with passwordSecretRef.
                  type: boolean
                writeConnectionSecretToRef:
                  description: >-
                    A Secret to create in this namespace, with the keys host, port, dbname, username and uri,
                    and where they are known password, sslmode and ca.crt.
                  type: object
                  required: [name]
                  properties:
                    name:
                      description: The Secret's name.
                      type: string
                      minLength: 1
                      maxLength: 253
                connectionLimit:
                  description: The most sessions that the database takes at once, or -1 for no limit.
                  type: integer
                  minimum: -1
                  maximum: 2147483647
                  default: -1
            status:
              description: What exists on the server.
              type: object
              properties:
                database:
                  description: The database's name, once it was created or imported.
                  type: string
                owner:
                  description: The owner role's name, once the database was created or imported.
                  type: string
