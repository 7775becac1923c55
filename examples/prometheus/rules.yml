# Alert rules for pycron's /metrics, scraped as the Prometheus job "pycron".
# Try them with: promtool test rules rules.test.yml
groups:
  - name: pycron
    rules:
      - alert: PycronDown
        expr: up{job="pycron"} == 0
        for: 2m
        annotations:
          summary: "pycron on {{ $labels.instance }} does not answer"
      - alert: PycronUnhealthy
        expr: pycron_healthy == 0
        for: 5m
        annotations:
          summary: "pycron on {{ $labels.instance }} is unhealthy, and /healthz says why"
      - alert: PycronJobNeedsAttention
        # Every node of a cluster reports each shared job.
        expr: max without (instance) (pycron_job_concern unless ignoring (concern) pycron_job_muted == 1)
        annotations:
          summary: "{{ $labels.job_name }} needs attention: {{ $labels.concern }}"
      - alert: PycronAlertsUndelivered
        expr: sum without (error) (pycron_alerts_undelivered + pycron_alerts_given_up) > 0
        for: 5m
        annotations:
          summary: "pycron on {{ $labels.instance }} cannot reach {{ $labels.notifier }}"
