# Prometheus rules for `fitout run --listen`. Each takes all replicas of a stack together.
groups:
  - name: fitout
    rules:
      - alert: FitoutDown
        expr: absent(fitout_config_errors)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: No fitout daemon is being scraped.
      - alert: FitoutNoLeader
        expr: max by (stack) (fitout_leader) == 0 unless max by (stack) (fitout_observer) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "No daemon holds the lock of {{ $labels.stack }}, so drift is not repaired."
      - alert: FitoutReportOnly
        expr: max by (stack) (fitout_report_only * fitout_leader) > 0
        for: 3m
        labels: { severity: warning }
        annotations:
          summary: "The daemon only reports on {{ $labels.stack }}, so drift is not repaired. `reportOnly` in /status says why."
      - alert: FitoutStale
        expr: |
          time() - max by (stack) (fitout_last_success_timestamp_seconds) > 1800
          unless time() - max by (stack) (fitout_last_success_timestamp_seconds) < 2 * max by (stack) (fitout_interval_seconds)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.stack }} has had no successful pass for half an hour and two intervals. See the daemon's log."
      - alert: FitoutPassesFailing
        expr: |
          sum by (stack, scope) (increase(fitout_passes_total{result="failed"}[15m])) > 0
          unless sum by (stack, scope) (increase(fitout_passes_total{result="ok"}[15m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Every {{ $labels.scope }} pass of {{ $labels.stack }} fails. Run `fitout doctor`."
      - alert: FitoutResourcesFailing
        expr: max by (stack) (fitout_failing_resources) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Resources of {{ $labels.stack }} keep failing. Run `fitout status`."
      - alert: FitoutUnhealthy
        expr: max by (stack) (fitout_unhealthy_resources) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Resources of {{ $labels.stack }} do not work. `unhealthy` in /status names them."
      - alert: FitoutDriftStands
        expr: max by (stack) (fitout_drifted_resources) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.stack }} differs from its file, and is not repaired. `drift` in /status says how."
      - alert: FitoutDriftRepaired
        expr: sum by (stack, kind) (increase(fitout_repairs_total[15m])) > 0
        labels: { severity: info }
        annotations:
          summary: "fitout has changed a {{ $labels.kind }} of {{ $labels.stack }}. `fitout history` says what, and who edited it."
      - alert: FitoutEventsSilent
        expr: max by (stack) (fitout_events{state="silent"}) > 0
        for: 15m
        labels: { severity: info }
        annotations:
          summary: "No drift events reach {{ $labels.stack }}, so AWS is polled. `events` in /status says why."
      - alert: FitoutResourcesContested
        expr: max by (stack) (fitout_contested_resources) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Another writer keeps undoing repairs in {{ $labels.stack }}. Stop it, or list the field under `ignore`."
      - alert: FitoutStackFileInvalid
        expr: max(fitout_config_errors) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A stack file does not load. Run `fitout validate`.
      - alert: FitoutChangesHeld
        expr: max by (stack, impact) (fitout_held_changes) > 0
        for: 1d
        labels: { severity: info }
        annotations:
          summary: "A {{ $labels.impact }} change to {{ $labels.stack }} has waited a day for `fitout apply`."
      - alert: FitoutLeftPaused
        expr: max by (stack) (fitout_paused) > 0
        for: 1d
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.stack }} has been paused for a day. `fitout resume` ends that."
      - alert: FitoutThrottled
        expr: |
          sum by (service) (rate(fitout_aws_throttles_total[15m]))
          / sum by (service) (rate(fitout_aws_calls_total[15m])) > 0.1
        for: 30m
        labels: { severity: info }
        annotations:
          summary: "AWS throttles over a tenth of fitout's {{ $labels.service }} calls. Raise --interval."
