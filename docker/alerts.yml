# Prometheus alert rules, for a scrape job named sortline.
groups:
  - name: sortline
    rules:
      - alert: SortlineDown
        expr: up{job="sortline"} == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} does not answer" }
      - alert: SortlineAlarm
        expr: sortline_alarm == 1
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} has the alarm {{ $labels.alarm }}; its page says what to do" }
      - alert: SortlineLostParts
        expr: increase(sortline_parts_total{outcome="lost"}[10m]) > 0
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} does not know which bin some parts are in" }
      - alert: SortlineRechecks
        expr: >
          sum by (instance) (rate(sortline_parts_total{outcome="recheck"}[10m]))
          / sum by (instance) (rate(sortline_parts_total[10m])) > 0.1
          and on (instance) sortline_state{state="running"} == 1
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} sends {{ $value | humanizePercentage }} to recheck" }
      - alert: SortlineSlow
        expr: histogram_quantile(0.99, rate(sortline_stage_seconds_bucket{stage="detection"}[10m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} takes over 50 ms to decide; see what else runs on its PC" }
      - alert: SortlineDisk
        expr: predict_linear(sortline_disk_free_bytes[6h], 7 * 86400) < 0 and sortline_disk_free_bytes / sortline_disk_size_bytes < 0.2
        for: 1h
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} will fill its disk within a week" }
