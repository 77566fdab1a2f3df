# Prometheus alert rules. They take each scrape job for one stream-scale job.
groups:
  - name: stream-scale
    rules:
      - alert: StreamScaleGone
        expr: max_over_time(count by (job) (stream_scale_healthy)[1h:1m]) unless count by (job) (stream_scale_healthy)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No member of {{ $labels.job }} answers. Its last log line has the cause."
      - alert: StreamScaleStalled
        expr: stream_scale_healthy == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} makes no progress. Its /ready has the cause."
      - alert: StreamScaleFallingBehind
        expr: sum by (job) (stream_scale_lag) > 10000 and sum by (job) (stream_scale_lag) > sum by (job) (stream_scale_lag offset 10m)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The lag of {{ $labels.job }} keeps growing. Add workers."
      - alert: StreamScaleKeepsRecovering
        expr: increase(stream_scale_recoveries_total[15m]) > 20
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps starting over. Its log has the causes."
      - alert: StreamScaleDeadLetters
        expr: sum by (job) (increase(stream_scale_dead_letters_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has new dead letters. stream-scale status shows why."
      - alert: StreamScaleSnapshotRefused
        expr: increase(stream_scale_refused_snapshots_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused the active snapshot, and serves the one before."
      - alert: StreamScaleSnapshotsDiffer
        expr: count by (job) (count by (job, id) (stream_scale_snapshot_info)) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The members of {{ $labels.job }} serve different snapshots."
      - alert: StreamScaleDataBroken
        expr: stream_scale_drift_alarm == 2
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.feature }} is broken. The monitor's log has the reason."
      - alert: StreamScaleDrift
        expr: stream_scale_drift_alarm == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.feature }} has shifted from the snapshot. Consider a refit."
