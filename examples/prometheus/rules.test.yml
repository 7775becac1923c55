rule_files: [rules.yml]
tests:
  - interval: 1m
    input_series:
      - series: up{job="pycron", instance="a"}
        values: 1 0x9
      - series: pycron_healthy{instance="b"}
        values: 1 0x9
      - series: pycron_job_concern{instance="a", job_name="backup", concern="overdue"}
        values: 1x9
      - series: pycron_job_concern{instance="b", job_name="backup", concern="overdue"}
        values: 1x9
      - series: pycron_job_concern{instance="b", job_name="quiet", concern="failing"}
        values: 1x9
      - series: pycron_job_muted{instance="b", job_name="quiet"}
        values: 1x9
      - series: pycron_alerts_undelivered{instance="b", notifier="ops", error="down"}
        values: 3x9
      - series: pycron_alerts_given_up{instance="b", notifier="ops", error="down"}
        values: 0x9
    alert_rule_test:
      - {eval_time: 2m, alertname: PycronDown, exp_alerts: []}
      - eval_time: 4m
        alertname: PycronDown
        exp_alerts:
          - exp_labels: {job: pycron, instance: a}
            exp_annotations: {summary: pycron on a does not answer}
      - eval_time: 7m
        alertname: PycronUnhealthy
        exp_alerts:
          - exp_labels: {instance: b}
            exp_annotations: {summary: "pycron on b is unhealthy, and /healthz says why"}
      - eval_time: 1m
        alertname: PycronJobNeedsAttention
        exp_alerts:
          - exp_labels: {job_name: backup, concern: overdue}
            exp_annotations: {summary: "backup needs attention: overdue"}
      - eval_time: 7m
        alertname: PycronAlertsUndelivered
        exp_alerts:
          - exp_labels: {instance: b, notifier: ops}
            exp_annotations: {summary: pycron on b cannot reach ops}
