# For `promtool test rules`. Each counter comes once from redis_exporter and once from the tool.
rule_files:
  - ../../docs/alerts.yml
tests:
  - name: counters that stand still, or fall to zero at a restart, raise nothing
    interval: 1m
    input_series:
      - {series: 'redis_script_values{key="ironbloom_refusals_total"}', values: 7x10 0x10}
      - {series: ironbloom_refusals_total, values: 7x10 0x10}
      - {series: 'redis_script_values{key="ironbloom_guard_unguarded_total"}', values: 7x10 0x10}
      - {series: ironbloom_guard_unguarded_total, values: 7x10 0x10}
      - {series: 'redis_script_values{key="ironbloom_growths_total"}', values: 7x10 0x10}
      - {series: ironbloom_growths_total, values: 7x10 0x10}
      - {series: 'redis_script_values{key="ironbloom_guard_expired_total"}', values: 7x10 0x10}
      - {series: ironbloom_guard_expired_total, values: 7x10 0x10}
      - {series: 'redis_script_values{key="ironbloom_guard_missed_total"}', values: 7x10 0x10}
      - {series: ironbloom_guard_missed_total, values: 7x10 0x10}
    promql_expr_test:
      - {expr: "count_over_time(ALERTS[1h])", eval_time: 20m, exp_samples: []}

  - name: one refusal, expiry, miss or growth fires at once, and unguarded verdicts only if they go on
    interval: 1m
    input_series:
      - {series: 'redis_script_values{key="ironbloom_refusals_total"}', values: 0x2 1x30}
      - {series: ironbloom_refusals_total, values: 0x2 1x30}
      - {series: 'redis_script_values{key="ironbloom_guard_unguarded_total"}', values: 0+5x30}
      - {series: ironbloom_guard_unguarded_total, values: 0+5x30}
      - {series: 'redis_script_values{key="ironbloom_growths_total"}', values: 0x2 1x30}
      - {series: ironbloom_growths_total, values: 0x2 1x30}
      - {series: 'redis_script_values{key="ironbloom_guard_expired_total"}', values: 0x2 1x30}
      - {series: ironbloom_guard_expired_total, values: 0x2 1x30}
      - {series: 'redis_script_values{key="ironbloom_guard_missed_total"}', values: 0x2 1x30}
      - {series: ironbloom_guard_missed_total, values: 0x2 1x30}
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="IronbloomRefusedWrites"}', value: 2}
          - {labels: '{alertname="IronbloomTrustExpired"}', value: 2}
          - {labels: '{alertname="IronbloomRowsMissed"}', value: 2}
          - {labels: '{alertname="IronbloomFiltersGrowing"}', value: 2}
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="IronbloomUnguarded"}', value: 2}
          - {labels: '{alertname="IronbloomFiltersGrowing"}', value: 2}
