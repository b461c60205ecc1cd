# Prometheus alerts for Ebb. List this file under rule_files, and scrape every member's --httpPort.
groups:
  - name: ebb
    rules:
      # ebb_ttl_overdue_seconds is 0 while removal is held back on purpose, and on a secondary.
      - alert: EbbExpiryStalled
        expr: ebb_ttl_overdue_seconds > 60 unless increase(ebb_ttl_removed_documents_total[5m]) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Nothing is being removed from {{ $labels.db }}.{{ $labels.collection }}
          description: Expired documents of index {{ $labels.index }} stay on disk. See the log and db.currentOp().

      - alert: EbbExpiryFallingBehind
        expr: >
          ebb_ttl_overdue_seconds > 300
          and delta(ebb_ttl_backlog_documents[10m]) > 0
          and increase(ebb_ttl_removed_documents_total[5m]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The backlog of {{ $labels.db }}.{{ $labels.collection }} keeps growing
          description: Documents of index {{ $labels.index }} expire faster than they are removed.

      # Where documents lack a date on purpose, a sparse or partial index leaves them out.
      - alert: EbbDocumentsWillNeverExpire
        expr: ebb_ttl_never_expiring_documents > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value | humanize }} documents of {{ $labels.db }}.{{ $labels.collection }} will never expire'
          description: >-
            They have no date in the field of index {{ $labels.index }}.
            Give those three names to ebb report --db --collection --index, which prints the updates that mend them.

      # The index of an unset or pull rule holds only dates, so there only the writes are counted. The second line is
      # for a counter that was already above 0 when it was first scraped.
      - alert: EbbFieldsWillNeverExpire
        expr: >
          (increase(ebb_ttl_wrong_type_writes_total[1h]) > 0
          or (ebb_ttl_wrong_type_writes_total > 0 unless ebb_ttl_wrong_type_writes_total offset 1h))
          unless ebb_ttl_never_expiring_documents
        labels:
          severity: warning
        annotations:
          summary: Fields or elements written to {{ $labels.db }}.{{ $labels.collection }} will never expire
          description: The date of {{ $labels.index }} got a string or a number. A dry run of the rule counts them.

      - alert: EbbRuleFailing
        expr: ebb_rule_failing == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Rule {{ $labels.rule }} of {{ $labels.db }}.{{ $labels.collection }} cannot write to its target
          description: Nothing is lost, but its documents pile up. See rules in expiryReport for the error.

      - alert: EbbRuleIneffective
        expr: ebb_rule_waiting == 1 or ebb_rule_over_budget == 1
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Rule {{ $labels.rule }} of {{ $labels.db }}.{{ $labels.collection }} has had no effect for an hour
          description: It waits for its TTL index, or cannot get the collection under its budget. See expiryReport.

      - alert: EbbClockGuardTripped
        expr: ebb_clock_guard_tripped == 1
        labels:
          severity: critical
        annotations:
          summary: The clock of {{ $labels.instance }} has leapt forward
          description: Expiry keeps to the old time. Correct the clock, or accept it with expiryAcceptClock.

      - alert: EbbBrakeLeftOn
        expr: ebb_expiry_mode{mode="brake"} == 1
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Nothing has expired on {{ $labels.instance }} for an hour
          description: The emergency brake is on. Set ttlMonitorEnabled to true to release it.

      - alert: EbbErasureLate
        expr: >-
          ebb_erasure_overdue_seconds > 0
          or (time() - ebb_erased_through_timestamp_seconds > ebb_erase_within_seconds and ebb_erasure_held == 0)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Removed data is still in the files of {{ $labels.instance }} after its deadline
          description: See erasure in expiryReport, and the Eraser in currentOp.

      - alert: EbbDiskFull
        expr: ebb_disk_full == 1
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.instance }} refuses writes for lack of disk space'
          description: Reads and expiry go on. Writes resume when there is room again.
