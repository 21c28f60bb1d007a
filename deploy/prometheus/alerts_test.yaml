# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: the fleet's health
    interval: 1m
    input_series:
      - {series: 'emend_nats_connected{instance="a"}', values: 1x10 0x20}
      - {series: 'emend_nats_connected{instance="b"}', values: 1x20 stale}
      - {series: 'emend_queue_read{instance="a"}', values: 1x10 0x20}
      - {series: 'emend_reload_failed{instance="a"}', values: 0x10 1x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: EmendNoWorker}
      - eval_time: 25m
        alertname: EmendNoWorker
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No worker is running and connected to NATS.}
      - {eval_time: 12m, alertname: EmendBrokerTrouble}
      - eval_time: 20m
        alertname: EmendBrokerTrouble
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a cannot read the queue.}
      - eval_time: 20m
        alertname: EmendReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a runs its old tasks, and would not survive a restart."}

  - name: each reason to wait gives one alert, and a pause none
    interval: 1m
    input_series:
      - {series: 'emend_backlog_jobs{task="keyless",state="queued"}', values: 9x30}
      - {series: 'emend_jobs_total{task="keyless"}', values: 0x30}
      - {series: 'emend_holds{task="keyless",model="m",cause="bad_key",lasting="true"}', values: 1x30}
      - {series: 'emend_backlog_jobs{task="paused",state="queued"}', values: 9x30}
      - {series: 'emend_jobs_total{task="paused"}', values: 0x30}
      - {series: 'emend_holds{task="paused",cause="paused",lasting="true"}', values: 1x30}
      - {series: 'emend_backlog_jobs{task="down",state="waiting"}', values: 9x30}
      - {series: 'emend_jobs_total{task="down"}', values: 0x30}
      - {series: 'emend_holds{task="down",model="m",cause="server_error",lasting="false"}', values: 1x30}
      - {series: 'emend_backlog_jobs{task="busy",state="queued"}', values: 9x30}
      - {series: 'emend_jobs_total{task="busy"}', values: 0+1x30}
      - {series: 'emend_backlog_jobs{task="(unknown)",state="queued"}', values: 9x30}
      - {series: 'emend_review_oldest_age_seconds{task="busy"}', values: 300000x30}
      - {series: 'emend_review_oldest_age_seconds{task="down"}', values: 200000x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: EmendHeld
        exp_alerts:
          - exp_labels: {severity: critical, model: m, cause: bad_key}
            exp_annotations: {summary: "Work is held by bad_key, which will not clear soon by itself."}
      - eval_time: 25m
        alertname: EmendStalled
        exp_alerts:
          - exp_labels: {severity: critical, task: down}
            exp_annotations: {summary: down has jobs and finishes none.}
      - eval_time: 25m
        alertname: EmendUnknownTask
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Jobs wait for a task that no worker runs.}
      - eval_time: 25m
        alertname: EmendReviewOld
        exp_alerts:
          - exp_labels: {severity: warning, task: busy}
            exp_annotations: {summary: A review item of busy has waited over three days.}

  - name: a repair rate alerts when it rises, and not when it is high or the jobs are few
    interval: 1m
    input_series:
      - {series: 'emend_jobs_total{task="rising",status="first_try"}', values: 0+90x300 27060+60x60}
      - {series: 'emend_jobs_total{task="rising",status="repaired"}', values: 0+10x300 3040+40x60}
      - {series: 'emend_jobs_total{task="high",status="first_try"}', values: 0+60x360}
      - {series: 'emend_jobs_total{task="high",status="repaired"}', values: 0+40x360}
      - {series: 'emend_jobs_total{task="few",status="first_try"}', values: 0+1x300 300x60}
      - {series: 'emend_jobs_total{task="few",status="repaired"}', values: 0x300 1+1x60}
    alert_rule_test:
      - {eval_time: 5h, alertname: EmendRepairRateRising}
      - eval_time: 5h45m
        alertname: EmendRepairRateRising
        exp_alerts:
          - exp_labels: {severity: warning, task: rising}
            exp_annotations: {summary: rising needs far more repairs than it did over the last day.}

  - name: failures alert, and audits and a few 429s do not
    interval: 1m
    input_series:
      - {series: 'emend_jobs_total{task="failing"}', values: 0+10x40}
      - {series: 'emend_fallbacks_total{task="failing",reason="attempts"}', values: 0+2x40}
      - {series: 'emend_jobs_total{task="audited"}', values: 0+10x40}
      - {series: 'emend_fallbacks_total{task="audited",reason="flagged"}', values: 0+5x40}
      - {series: 'emend_calls_total{model="paced",result="ok"}', values: 0+95x40}
      - {series: 'emend_calls_total{model="paced",result="rate_limited"}', values: 0+5x40}
      - {series: 'emend_calls_total{model="crowded",result="ok"}', values: 0+50x40}
      - {series: 'emend_calls_total{model="crowded",result="rate_limited"}', values: 0+50x40}
    alert_rule_test:
      - eval_time: 40m
        alertname: EmendFallbacksHigh
        exp_alerts:
          - exp_labels: {severity: warning, task: failing}
            exp_annotations: {summary: Over a tenth of the jobs of failing fail and go to review.}
      - eval_time: 40m
        alertname: EmendRateLimited
        exp_alerts:
          - exp_labels: {severity: warning, model: crowded}
            exp_annotations: {summary: Over a fifth of the calls to crowded get a 429.}

  - name: the query of kubernetes/keda.yaml falls in a 429 storm, whatever the backlog
    interval: 1m
    input_series:
      - {series: 'emend_call_duration_seconds_sum{model="m"}', values: 0+3840x10 38460+60x10}
      - {series: 'emend_calls_total{model="m",result="rate_limited"}', values: 0x10 0+6000x10}
      - {series: 'emend_backlog_jobs{task="t",state="queued"}', values: 0+100000x20}
    promql_expr_test:
      - expr: &scale sum(rate(emend_call_duration_seconds_sum[3m]))
        eval_time: 10m
        exp_samples: [{value: 64}]
      - expr: *scale
        eval_time: 20m
        exp_samples: [{value: 1}]
