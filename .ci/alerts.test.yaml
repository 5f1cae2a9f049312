rule_files: [../config/deploy/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a healthy leader and its standby raise nothing
    interval: 1m
    input_series:
      - { series: 'fitout_config_errors{pod="a"}', values: 0+0x120 }
      - { series: 'fitout_leader{stack="r/c/s",pod="a"}', values: 1+0x120 }
      - { series: 'fitout_leader{stack="r/c/s",pod="b"}', values: 0+0x120 }
      - { series: 'fitout_last_success_timestamp_seconds{stack="r/c/s",pod="a"}', values: 0+60x120 }
      - { series: 'fitout_last_success_timestamp_seconds{stack="r/c/s",pod="b"}', values: 0+0x120 }
      - { series: 'fitout_passes_total{stack="r/c/s",scope="aws",result="ok"}', values: 0+9x120 }
      - { series: 'fitout_passes_total{stack="r/c/s",scope="aws",result="failed"}', values: 0+1x120 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 2h, exp_samples: [] }
  - name: each lasting fault raises its alert
    interval: 1m
    input_series:
      - { series: fitout_config_errors, values: 1+0x1500 }
      - { series: 'fitout_leader{stack="r/c/s"}', values: 0+0x1500 }
      - { series: 'fitout_last_success_timestamp_seconds{stack="r/c/s"}', values: 0+0x1500 }
      - { series: 'fitout_passes_total{stack="r/c/s",scope="aws",result="failed"}', values: 0+1x1500 }
      - { series: 'fitout_failing_resources{stack="r/c/s"}', values: 1+0x1500 }
      - { series: 'fitout_contested_resources{stack="r/c/s"}', values: 1+0x1500 }
      - { series: 'fitout_unhealthy_resources{stack="r/c/s"}', values: 1+0x1500 }
      - { series: 'fitout_drifted_resources{stack="r/c/s"}', values: 1+0x1500 }
      - { series: 'fitout_repairs_total{stack="r/c/s",kind="IamRole"}', values: 0+1x1500 }
      - { series: 'fitout_events{stack="r/c/s",state="silent"}', values: 1+0x1500 }
      - { series: 'fitout_interval_seconds{stack="r/c/s"}', values: 1200+0x1500 }
      - { series: 'fitout_held_changes{stack="r/c/s",impact="delete"}', values: 1+0x1500 }
      - { series: 'fitout_paused{stack="r/c/s"}', values: 1+0x1500 }
      - { series: 'fitout_aws_calls_total{service="iam"}', values: 0+10x1500 }
      - { series: 'fitout_aws_throttles_total{service="iam"}', values: 0+5x1500 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25h
        exp_samples:
          - { labels: '{alertname="FitoutChangesHeld"}', value: 1 }
          - { labels: '{alertname="FitoutDriftRepaired"}', value: 1 }
          - { labels: '{alertname="FitoutDriftStands"}', value: 1 }
          - { labels: '{alertname="FitoutEventsSilent"}', value: 1 }
          - { labels: '{alertname="FitoutLeftPaused"}', value: 1 }
          - { labels: '{alertname="FitoutNoLeader"}', value: 1 }
          - { labels: '{alertname="FitoutPassesFailing"}', value: 1 }
          - { labels: '{alertname="FitoutResourcesContested"}', value: 1 }
          - { labels: '{alertname="FitoutResourcesFailing"}', value: 1 }
          - { labels: '{alertname="FitoutStackFileInvalid"}', value: 1 }
          - { labels: '{alertname="FitoutStale"}', value: 1 }
          - { labels: '{alertname="FitoutThrottled"}', value: 1 }
          - { labels: '{alertname="FitoutUnhealthy"}', value: 1 }
  - name: a leader that only reports is told of within minutes, and a dry run is not
    interval: 1m
    input_series:
      - { series: 'fitout_report_only{stack="r/c/s",pod="a"}', values: 1+0x10 }
      - { series: 'fitout_leader{stack="r/c/s",pod="a"}', values: 1+0x10 }
      - { series: 'fitout_report_only{stack="r/c/dry",pod="b"}', values: 1+0x10 }
      - { series: 'fitout_leader{stack="r/c/dry",pod="b"}', values: 0+0x10 }
    promql_expr_test:
      - expr: count by (alertname, stack) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - { labels: '{alertname="FitoutReportOnly",stack="r/c/s"}', value: 1 }
  - name: a dry run needs no leader, and a long interval is not stale
    interval: 1m
    input_series:
      - { series: fitout_config_errors, values: 0+0x120 }
      - { series: 'fitout_leader{stack="r/c/s"}', values: 0+0x120 }
      - { series: 'fitout_observer{stack="r/c/s"}', values: 1+0x120 }
      - { series: 'fitout_last_success_timestamp_seconds{stack="r/c/s"}', values: 0+0x120 }
      - { series: 'fitout_interval_seconds{stack="r/c/s"}', values: 3600+0x120 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 100m, exp_samples: [] }
  - name: silence raises the down alert
    interval: 1m
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="FitoutDown"}', value: 1 }
