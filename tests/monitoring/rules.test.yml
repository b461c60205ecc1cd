# For promtool test rules. A sample a minute; "1+2x9" is 1, 3, ... 19, and "_" is none.
rule_files:
  - ../../packaging/ebb.rules.yml

tests:
  - name: a reaper that removes nothing is stalled, but not one that works through an old backlog
    interval: 1m
    input_series:
      - { series: 'ebb_ttl_overdue_seconds{db="a",collection="stuck",index="i"}', values: 0+60x40 }
      - { series: 'ebb_ttl_backlog_documents{db="a",collection="stuck",index="i"}', values: 0+100x40 }
      - { series: 'ebb_ttl_removed_documents_total{db="a",collection="stuck",index="i"}', values: 7x40 }
      - { series: 'ebb_ttl_overdue_seconds{db="a",collection="busy",index="i"}', values: 90000-600x40 }
      - { series: 'ebb_ttl_backlog_documents{db="a",collection="busy",index="i"}', values: 90000-1000x40 }
      - { series: 'ebb_ttl_removed_documents_total{db="a",collection="busy",index="i"}', values: 0+1000x40 }
    alert_rule_test:
      - { eval_time: 6m, alertname: EbbExpiryStalled }
      - { eval_time: 40m, alertname: EbbExpiryFallingBehind }
      - eval_time: 7m
        alertname: EbbExpiryStalled
        exp_alerts:
          - exp_labels: { severity: critical, db: a, collection: stuck, index: i }
            exp_annotations:
              summary: Nothing is being removed from a.stuck
              description: Expired documents of index i stay on disk. See the log and db.currentOp().

  - name: a backlog that grows although documents are removed
    interval: 1m
    input_series:
      - { series: 'ebb_ttl_overdue_seconds{db="a",collection="slow",index="i"}', values: 0+30x40 }
      - { series: 'ebb_ttl_backlog_documents{db="a",collection="slow",index="i"}', values: 0+500x40 }
      - { series: 'ebb_ttl_removed_documents_total{db="a",collection="slow",index="i"}', values: 0+500x40 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: '{alertname="EbbExpiryFallingBehind"}', value: 1 }]

  - name: documents that will never expire, for as long as they are stored and no longer
    interval: 1m
    input_series:
      - { series: 'ebb_ttl_never_expiring_documents{db="a",collection="c",index="i"}', values: 40x200 0x10 }
      - { series: 'ebb_ttl_wrong_type_writes_total{db="a",collection="c",index="i"}', values: 0x190 40x20 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 202m }
    alert_rule_test:
      - eval_time: 180m
        alertname: EbbDocumentsWillNeverExpire
        exp_alerts:
          - exp_labels: { severity: warning, db: a, collection: c, index: i }
            exp_annotations:
              summary: 40 documents of a.c will never expire
              description: >-
                They have no date in the field of index i.
                Give those three names to ebb report --db --collection --index, which prints the updates that mend them.

  - name: strings in the date of a rule, also before the first scrape, until an hour after the last
    interval: 1m
    input_series:
      - { series: 'ebb_ttl_wrong_type_writes_total{collection="later"}', values: 0x9 3x80 }
      - { series: 'ebb_ttl_wrong_type_writes_total{collection="first"}', values: _x10 3x80 }
      - { series: 'ebb_ttl_wrong_type_writes_total{collection="clean"}', values: 0x90 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 9m }
      - { expr: ALERTS, eval_time: 80m }
      - expr: count by (collection) (ALERTS{alertname="EbbFieldsWillNeverExpire",alertstate="firing"})
        eval_time: 11m
        exp_samples: [{ labels: '{collection="later"}', value: 1 }, { labels: '{collection="first"}', value: 1 }]

  - name: the clock guard and a full disk tell at once, the brake after an hour
    interval: 1m
    input_series:
      - { series: ebb_clock_guard_tripped, values: 0 1x4 0x60 }
      - { series: ebb_disk_full, values: 0 1x4 0x60 }
      - { series: 'ebb_expiry_mode{mode="brake"}', values: 1x65 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples:
          - { labels: '{alertname="EbbClockGuardTripped"}', value: 1 }
          - { labels: '{alertname="EbbDiskFull"}', value: 1 }
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 61m
        exp_samples: [{ labels: '{alertname="EbbBrakeLeftOn"}', value: 1 }]

  - name: erasure that is late, but not erasure that is held on purpose
    interval: 1m
    input_series:
      - { series: 'ebb_erased_through_timestamp_seconds{instance="stuck"}', values: 0x20 }
      - { series: 'ebb_erase_within_seconds{instance="stuck"}', values: 600x20 }
      - { series: 'ebb_erasure_held{instance="stuck"}', values: 0x20 }
      - { series: 'ebb_erased_through_timestamp_seconds{instance="held"}', values: 0x20 }
      - { series: 'ebb_erase_within_seconds{instance="held"}', values: 600x20 }
      - { series: 'ebb_erasure_held{instance="held"}', values: 1x20 }
      - { series: 'ebb_erasure_overdue_seconds{instance="slow"}', values: 0x10 60+60x10 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 10m }
      - expr: count by (instance) (ALERTS{alertname="EbbErasureLate",alertstate="firing"})
        eval_time: 14m
        exp_samples: [{ labels: '{instance="stuck"}', value: 1 }, { labels: '{instance="slow"}', value: 1 }]

  - name: a rule that keeps failing, waiting or exceeding its budget, but not one that does so for a moment
    interval: 1m
    input_series:
      - { series: 'ebb_rule_failing{rule="stuck"}', values: 1x65 }
      - { series: 'ebb_rule_failing{rule="brief"}', values: 0x58 1x2 0x5 }
      - { series: 'ebb_rule_waiting{rule="waits"}', values: 1x65 }
      - { series: 'ebb_rule_over_budget{rule="over"}', values: 1x65 }
      - { series: 'ebb_rule_over_budget{rule="busy"}', values: 1x30 0 1x34 }
    promql_expr_test:
      - expr: count by (rule) (ALERTS{alertstate="firing"})
        eval_time: 61m
        exp_samples:
          - { labels: '{rule="stuck"}', value: 1 }
          - { labels: '{rule="waits"}', value: 1 }
          - { labels: '{rule="over"}', value: 1 }
