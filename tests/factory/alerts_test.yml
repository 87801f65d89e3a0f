rule_files: [../../docker/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'sortline_parts_total{instance="bad", outcome="sorted"}', values: 0+60x30 }
      - { series: 'sortline_parts_total{instance="bad", outcome="recheck"}', values: 0+40x30 }
      - { series: 'sortline_state{instance="bad", state="running"}', values: 1+0x30 }
      - { series: 'sortline_parts_total{instance="good", outcome="sorted"}', values: 0+99x30 }
      - { series: 'sortline_parts_total{instance="good", outcome="recheck"}', values: 0+1x30 }
      - { series: 'sortline_state{instance="good", state="running"}', values: 1+0x30 }
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 25m
        exp_samples:
          - labels: ALERTS{alertname="SortlineRechecks", alertstate="firing", instance="bad", severity="warning"}
            value: 1
