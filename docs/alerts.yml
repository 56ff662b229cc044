# Prometheus alert rules. In each, the first line reads redis_exporter with counters.lua, and the
# second reads `ironbloom audit --counters`. Either source is enough.
groups:
  - name: ironbloom
    rules:
      - alert: IronbloomRefusedWrites
        expr: >
          increase(redis_script_values{key="ironbloom_refusals_total"}[10m]) > 0
          or increase(ironbloom_refusals_total[10m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ or $labels.node $labels.instance }} refused a write to a filter"
          description: A refused item reads as absent. Run `ironbloom audit`, make room, and add it again.

      - alert: IronbloomUnguarded
        expr: >
          increase(redis_script_values{key="ironbloom_guard_unguarded_total"}[5m]) > 0
          or increase(ironbloom_guard_unguarded_total[5m]) > 0
        # A guard is unguarded while it is filled after a restart. Allow for as long as that takes.
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "BF.GUARD on {{ or $labels.node $labels.instance }} lets cache misses through"
          description: A guard is missing or untrusted. `ironbloom audit` names the untrusted ones.

      - alert: IronbloomTrustExpired
        expr: >
          increase(redis_script_values{key="ironbloom_guard_expired_total"}[10m]) > 0
          or increase(ironbloom_guard_expired_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "A guard on {{ or $labels.node $labels.instance }} has not been refilled in time"
          description: Its scans fail or have stopped. See the application's log.

      - alert: IronbloomRowsMissed
        expr: >
          increase(redis_script_values{key="ironbloom_guard_missed_total"}[10m]) > 0
          or increase(ironbloom_guard_missed_total[10m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "A guard on {{ or $labels.node $labels.instance }} has called a row absent"
          description: Some writer does not add its keys to the guard. The application's log names one such key.

      - alert: IronbloomFiltersGrowing
        # Raise the threshold if many small filters are meant to grow.
        expr: >
          increase(redis_script_values{key="ironbloom_growths_total"}[1h]) > 0
          or increase(ironbloom_growths_total[1h]) > 0
        labels:
          severity: info
        annotations:
          summary: "A filter on {{ or $labels.node $labels.instance }} has exceeded its capacity"
          description: It keeps its error rate, but takes more memory and time. Reserve more at the next rebuild.
