---
# Prometheus rules. They assume one `job` for all the replicas of an operator.
groups:
  - name: statebook
    rules:
      - alert: StatebookAbsent
        expr: count by (job) (last_over_time(statebook_leader[1h])) unless count by (job) (statebook_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.job }} answers.
          description: Nothing runs, and guarded fields cannot be edited. Look at the pods' logs.

      - alert: StatebookShardWithoutLeader
        expr: sum by (job) (statebook_leader) < max by (job) (statebook_shards)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Some objects of {{ $labels.job }} have no replica at work on them.
          description: A replica that stands by logs what it is waiting for.

      - alert: StatebookObjectsStalled
        expr: sum by (job, kind) (statebook_objects{health="Stalled"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} {{ $labels.kind }} objects wait for a person."
          description: Their Stalled condition says what to do.

      - alert: StatebookObjectsFailing
        expr: sum by (job, kind, state) (statebook_objects{health="Error"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} {{ $labels.kind }} objects keep failing in {{ $labels.state }}."
          description: Their Ready condition names the task and the cause.

      - alert: StatebookReconcileErrors
        expr: sum by (job, kind) (rate(statebook_reconcile_errors_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} cannot read or write some {{ $labels.kind }} objects."
          description: The log has the API server's answer. Check the roles and the CRD.

      - alert: StatebookQueueSlow
        expr: >-
          histogram_quantile(0.9,
            sum by (job, le) (rate(statebook_queue_wait_seconds_bucket{priority="urgent"}[10m]))
          ) > 60
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Edits wait over a minute for a run slot of {{ $labels.job }}.
          description: Raise the pod's limits or --max-concurrent-reconciles, or add shards.

      - alert: StatebookQueueBlocked
        expr: >-
          sum by (job, instance) (statebook_queue_depth) > 0
          and on (job, instance) statebook_leader == 1
          unless on (job, instance) rate(statebook_queue_wait_seconds_count[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Objects are waiting, and {{ $labels.instance }} takes none of them.
          description: Long runs hold every slot. Shorten their timeout, or poll instead of waiting.

      - alert: StatebookWebhookFailing
        expr: sum by (job, kind) (rate(statebook_webhook_decisions_total{decision="failed"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The webhook fails for {{ $labels.kind }} objects.
          description: The log names the object and the cause.

      - alert: StatebookRolloutHalted
        expr: max by (job, kind) (statebook_rollout_halted) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Failures keep new playbooks from further {{ $labels.kind }} objects.
          description: The log names those that fail. Repair or skip them, or deploy another revision.

      # Looks back, so that a restart of the operator does not start the day again.
      - alert: StatebookPlansWaiting
        expr: max by (job, kind) (max_over_time(statebook_objects_awaiting_approval[10m])) > 0
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: Plans of {{ $labels.kind }} objects have been waiting for a day.
          description: Meanwhile their drift is not repaired. Approve them, or take the changes back.
