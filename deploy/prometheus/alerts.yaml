# docs/operations.md has a row for each alert.
# Backlog and review gauges are the whole fleet's, on every worker: take their max, never their sum.
groups:
  - name: emend
    rules:
      - record: task:emend_jobs_total:increase30m
        expr: sum by (task) (increase(emend_jobs_total[30m]))

      - alert: EmendNoWorker
        expr: absent(emend_nats_connected == 1)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No worker is running and connected to NATS.

      - alert: EmendBrokerTrouble
        expr: emend_queue_read == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot read the queue."

      # A bad key holds every task, and is one alert. A pause is somebody's decision.
      - alert: EmendHeld
        expr: max by (model, cause) (emend_holds{lasting="true", cause!="paused"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Work is held by {{ $labels.cause }}, which will not clear soon by itself."

      - alert: EmendStalled
        expr: |
          sum by (task) (max by (task, state) (emend_backlog_jobs)) > 0
          and on (task) sum by (task) (rate(emend_jobs_total[5m])) == 0
          unless on (task) emend_holds{lasting="true"}
          unless on (task) emend_holds{cause="paused"}
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.task }} has jobs and finishes none."

      - alert: EmendUnknownTask
        expr: max(emend_backlog_jobs{task="(unknown)"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Jobs wait for a task that no worker runs.

      # The share of jobs that took another attempt, against the day before the last half hour.
      - alert: EmendRepairRateRising
        expr: |
          sum by (task) (increase(emend_jobs_total{status="repaired"}[30m])) / task:emend_jobs_total:increase30m
          > 0.05 + 1.5
            * sum by (task) (increase(emend_jobs_total{status="repaired"}[1d] offset 30m))
            / sum by (task) (increase(emend_jobs_total[1d] offset 30m))
          and task:emend_jobs_total:increase30m >= 50
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.task }} needs far more repairs than it did over the last day."

      - alert: EmendFallbacksHigh
        expr: |
          sum by (task) (increase(emend_fallbacks_total{reason!~"flagged|unsure"}[30m])) / task:emend_jobs_total:increase30m > 0.1
          and task:emend_jobs_total:increase30m >= 50
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over a tenth of the jobs of {{ $labels.task }} fail and go to review."

      - alert: EmendRateLimited
        expr: |
          sum by (model) (rate(emend_calls_total{result="rate_limited"}[10m]))
          / sum by (model) (rate(emend_calls_total[10m])) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over a fifth of the calls to {{ $labels.model }} get a 429."

      - alert: EmendReviewOld
        expr: max by (task) (emend_review_oldest_age_seconds) > 3 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A review item of {{ $labels.task }} has waited over three days."

      - alert: EmendReloadFailed
        expr: emend_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs its old tasks, and would not survive a restart."
