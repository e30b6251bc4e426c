---
# For `promtool test rules`. In each case the job `bad` has the fault, and `good` comes close to it.
rule_files: [../../deploy/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'statebook_leader{job="bad", instance="a"}', values: 1 1 stale}
      - {series: 'statebook_leader{job="good", instance="a"}', values: 1 1 stale}
      - {series: 'statebook_leader{job="good", instance="b"}', values: _ _ 1+0x10}
    alert_rule_test:
      - {alertname: StatebookAbsent, eval_time: 6m}
      - alertname: StatebookAbsent
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: bad, severity: critical}
            exp_annotations:
              summary: No replica of bad answers.
              description: Nothing runs, and guarded fields cannot be edited. Look at the pods' logs.

  - interval: 1m
    input_series:
      - {series: 'statebook_shards{job="bad", instance="a"}', values: 2+0x10}
      - {series: 'statebook_leader{job="bad", instance="a"}', values: 1+0x10}
      - {series: 'statebook_leader{job="bad", instance="b"}', values: 0+0x10}
      - {series: 'statebook_shards{job="good", instance="a"}', values: 1+0x10}
      - {series: 'statebook_shards{job="good", instance="b"}', values: 1+0x10}
      - {series: 'statebook_leader{job="good", instance="a"}', values: 1+0x10}
      - {series: 'statebook_leader{job="good", instance="b"}', values: 0+0x10}
    alert_rule_test:
      - {alertname: StatebookShardWithoutLeader, eval_time: 4m}
      - alertname: StatebookShardWithoutLeader
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: bad, severity: critical}
            exp_annotations:
              summary: Some objects of bad have no replica at work on them.
              description: A replica that stands by logs what it is waiting for.

  - interval: 1m
    input_series:
      - {series: 'statebook_objects{job="bad", kind="Site", state="Initial", health="Stalled"}', values: 2+0x20}
      - {series: 'statebook_objects{job="bad", kind="Site", state="Created", health="Error"}', values: 3+0x20}
      - {series: 'statebook_objects{job="good", kind="Site", state="Initial", health="Stalled"}', values: 0+0x20}
      - {series: 'statebook_objects{job="good", kind="Site", state="Created", health="Error"}', values: 1+0x10 0+0x10}
    alert_rule_test:
      - {alertname: StatebookObjectsStalled, eval_time: 4m}
      - alertname: StatebookObjectsStalled
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: bad, kind: Site, severity: warning}
            exp_annotations:
              summary: 2 Site objects wait for a person.
              description: Their Stalled condition says what to do.
      - {alertname: StatebookObjectsFailing, eval_time: 14m}
      - alertname: StatebookObjectsFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: bad, kind: Site, state: Created, severity: warning}
            exp_annotations:
              summary: 3 Site objects keep failing in Created.
              description: Their Ready condition names the task and the cause.

  - interval: 1m
    input_series:
      - {series: 'statebook_reconcile_errors_total{job="bad", kind="Site"}', values: 0+1x20}
      - {series: 'statebook_reconcile_errors_total{job="good", kind="Site"}', values: 0 9+0x20}
      - {series: 'statebook_webhook_decisions_total{job="bad", kind="Site", decision="failed"}', values: 0+1x20}
      - {series: 'statebook_webhook_decisions_total{job="good", kind="Site", decision="denied"}', values: 0+1x20}
    alert_rule_test:
      - {alertname: StatebookReconcileErrors, eval_time: 15m}
      - alertname: StatebookReconcileErrors
        eval_time: 17m
        exp_alerts:
          - exp_labels: {job: bad, kind: Site, severity: warning}
            exp_annotations:
              summary: bad cannot read or write some Site objects.
              description: The log has the API server's answer. Check the roles and the CRD.
      - {alertname: StatebookWebhookFailing, eval_time: 10m}
      - alertname: StatebookWebhookFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: bad, kind: Site, severity: warning}
            exp_annotations:
              summary: The webhook fails for Site objects.
              description: The log names the object and the cause.

  - interval: 1m
    input_series:
      - {series: 'statebook_queue_wait_seconds_bucket{job="bad", priority="urgent", le="60.0"}', values: 0+8x20}
      - {series: 'statebook_queue_wait_seconds_bucket{job="bad", priority="urgent", le="120.0"}', values: 0+10x20}
      - {series: 'statebook_queue_wait_seconds_bucket{job="bad", priority="urgent", le="+Inf"}', values: 0+10x20}
      - {series: 'statebook_queue_wait_seconds_bucket{job="good", priority="routine", le="60.0"}', values: 0+0x20}
      - {series: 'statebook_queue_wait_seconds_bucket{job="good", priority="routine", le="120.0"}', values: 0+10x20}
      - {series: 'statebook_queue_wait_seconds_bucket{job="good", priority="routine", le="+Inf"}', values: 0+10x20}
    alert_rule_test:
      - {alertname: StatebookQueueSlow, eval_time: 15m}
      - alertname: StatebookQueueSlow
        eval_time: 17m
        exp_alerts:
          - exp_labels: {job: bad, severity: warning}
            exp_annotations:
              summary: Edits wait over a minute for a run slot of bad.
              description: Raise the pod's limits or --max-concurrent-reconciles, or add shards.

  - interval: 1m
    input_series:
      - {series: 'statebook_leader{job="bad", instance="a"}', values: 1+0x20}
      - {series: 'statebook_queue_depth{job="bad", instance="a", priority="urgent"}', values: 4+0x20}
      - {series: 'statebook_queue_wait_seconds_count{job="bad", instance="a", priority="urgent"}', values: 7+0x20}
      - {series: 'statebook_leader{job="good", instance="busy"}', values: 1+0x20}
      - {series: 'statebook_queue_depth{job="good", instance="busy", priority="routine"}', values: 4+0x20}
      - {series: 'statebook_queue_wait_seconds_count{job="good", instance="busy", priority="urgent"}', values: 7+1x20}
      - {series: 'statebook_leader{job="good", instance="standby"}', values: 0+0x20}
      - {series: 'statebook_queue_depth{job="good", instance="standby", priority="urgent"}', values: 4+0x20}
    alert_rule_test:
      - {alertname: StatebookQueueBlocked, eval_time: 9m}
      - alertname: StatebookQueueBlocked
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: bad, instance: a, severity: warning}
            exp_annotations:
              summary: Objects are waiting, and a takes none of them.
              description: Long runs hold every slot. Shorten their timeout, or poll instead of waiting.

  - interval: 1m
    input_series:
      - {series: 'statebook_rollout_halted{job="bad", instance="a", kind="Site"}', values: 1+0x10}
      - {series: 'statebook_rollout_halted{job="bad", instance="b", kind="Site"}', values: 0+0x10}
      - {series: 'statebook_rollout_halted{job="good", instance="a", kind="Site"}', values: 1+0x3 0 1+0x5}
    alert_rule_test:
      - {alertname: StatebookRolloutHalted, eval_time: 4m}
      - alertname: StatebookRolloutHalted
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: bad, kind: Site, severity: warning}
            exp_annotations:
              summary: Failures keep new playbooks from further Site objects.
              description: The log names those that fail. Repair or skip them, or deploy another revision.

  - interval: 1m
    input_series:
      - {series: 'statebook_objects_awaiting_approval{job="bad", kind="Site"}', values: 1+0x700 0 0 1+0x800}
      - {series: 'statebook_objects_awaiting_approval{job="good", kind="Site"}', values: 1+0x700 0+0x20 1+0x800}
    alert_rule_test:
      - {alertname: StatebookPlansWaiting, eval_time: 23h}
      - alertname: StatebookPlansWaiting
        eval_time: 25h
        exp_alerts:
          - exp_labels: {job: bad, kind: Site, severity: warning}
            exp_annotations:
              summary: Plans of Site objects have been waiting for a day.
              description: Meanwhile their drift is not repaired. Approve them, or take the changes back.
