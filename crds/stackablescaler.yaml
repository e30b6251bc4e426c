---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: stackablescalers.autoscaling.statebook.dev
spec:
  group: autoscaling.statebook.dev
  scope: Namespaced
  names:
    kind: StackableScaler
    plural: stackablescalers
    singular: stackablescaler
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
        scale:
          specReplicasPath: .spec.replicas
          statusReplicasPath: .status.replicas
          labelSelectorPath: .status.selector
      additionalPrinterColumns:
        - {name: Target, type: string, jsonPath: .status.target.name}
        - {name: Desired, type: integer, jsonPath: .spec.replicas}
        - {name: Current, type: integer, jsonPath: .status.replicas}
      schema:
        openAPIV3Schema:
          description: Scales a stateful workload, with hooks before and after. Point an autoscaler at this object.
          type: object
          required: [spec]
          properties:
            spec:
              description: The workload and the size that is wanted.
              type: object
              required: [replicas, clusterRef, role, roleGroup]
              properties:
                replicas:
                  description: The number of pods. It is locked in the stages PreScaling, Scaling and PostScaling.
                  type: integer
                  format: int32
                  minimum: 0
                  maximum: 10000
                clusterRef:
                  description: The system that the workload is part of.
                  type: object
                  required: [kind, name]
                  properties:
                    kind:
                      description: Its kind, which chooses the hooks. A kind that the operator does not list has none.
                      type: string
                      maxLength: 63
                      pattern: '^[A-Za-z][A-Za-z0-9]*$'
                    name:
                      description: Its name.
                      type: string
                      maxLength: 253
                      pattern: &name '^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$'
                role:
                  description: What the pods do in that system, such as broker.
                  type: string
                  maxLength: 63
                  pattern: *name
                roleGroup:
                  description: Which group of that role's pods is scaled, such as default.
                  type: string
                  maxLength: 63
                  pattern: *name
                targetRef:
                  description: >-
                    The workload, in this namespace. By default the StatefulSet
                    <clusterRef.name>-<role>-<roleGroup>.
                  type: object
                  required: [name]
                  properties:
                    apiVersion:
                      description: Its API version.
                      type: string
                      enum: [apps/v1]
                      default: apps/v1
                    kind:
                      description: Its kind.
                      type: string
                      enum: [StatefulSet, Deployment]
                      default: StatefulSet
                    name:
                      description: Its name.
                      type: string
                      maxLength: 253
                      pattern: *name
            status:
              description: How far the scaling has come.
              type: object
              properties:
                currentState:
                  description: The stage whose playbook last started.
                  type: object
                  properties:
                    stage:
                      description: The stage's name.
                      type: string
                      enum: [Idle, PreScaling, Scaling, PostScaling, Failed]
                    lastTransitionTime:
                      description: When the stage began.
                      type: string
                      format: date-time
                replicas:
                  description: The workload's size. In the stage Scaling, the number of pods that exist.
                  type: integer
                  format: int32
                desiredReplicas:
                  description: The size at which the present or last scaling ends.
                  type: integer
                  format: int32
                previousReplicas:
                  description: The size at which the present or last scaling began.
                  type: integer
                  format: int32
                selector:
                  description: The label selector of the workload's pods, for autoscalers.
                  type: string
                target:
                  description: What is scaled. Edits of the spec do not change it before the scaling has ended.
                  type: object
                  properties:
                    kind: {description: The workload's kind., type: string, enum: [StatefulSet, Deployment]}
                    name: {description: The workload's name., type: string}
                    uid: {description: The workload's uid., type: string}
                    firstOrdinal: {description: The ordinal of the workload's first pod., type: integer}
                    preparedGeneration:
                      description: The workload's generation when the pre-scale hook last began. No other is resized.
                      type: integer
                      format: int64
                    repeats:
                      description: How often the pre-scale hook had to start again because the workload changed.
                      type: integer
                    clusterRef:
                      description: As in the spec.
                      type: object
                      properties:
                        kind: {description: As in the spec., type: string}
                        name: {description: As in the spec., type: string}
                    role: {description: As in the spec., type: string}
                    roleGroup: {description: As in the spec., type: string}
                failure:
                  description: Why the scaler entered Failed. It is removed when work goes on.
                  type: object
                  properties:
                    stage: {description: The stage that failed., type: string}
                    cause: {description: What went wrong., type: string}
                    handled: {description: Whether the failure hook is done., type: boolean}
