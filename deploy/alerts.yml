# Prometheus alert rules for Exhibit. Each summary says where to look, and docs/runbook.md has the longer procedures.
groups:
  - name: exhibit
    rules:
      - alert: ExhibitDatabaseDown
        expr: min(exhibit_database_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A process cannot reach Postgres, or Postgres is read-only, so it takes no events.

      - alert: ExhibitClockSkew
        expr: max(abs(exhibit_clock_skew_seconds)) > 10
        labels: {severity: warning}
        annotations:
          summary: The clocks of the database and a server differ. Beyond five minutes nothing is signed or deleted.

      - alert: ExhibitLedgerHalted
        expr: max(exhibit_ledgers_halted) > 0
        labels: {severity: critical}
        annotations:
          summary: A ledger is damaged or rolled back. `exhibit status` says which and why.

      - alert: ExhibitLedgerMismatch
        expr: sum(increase(exhibit_ledger_mismatches_total[1h])) > 0 or max(exhibit_problems{kind="ledger_mismatch"}) > 0
        labels: {severity: critical}
        annotations:
          summary: Stored events differ from the ledger. Run `exhibit ledger check`.

      - alert: ExhibitBatchRefused
        expr: max(exhibit_refused_batches) > 0
        labels: {severity: critical}
        annotations:
          summary: The sealer found a batch that intake did not make, or lacks the newest intake secret.

      - alert: ExhibitSealLag
        expr: max(exhibit_seal_lag_seconds) > 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Events wait for their seal. Check that a sealer runs and reaches the archive.

      - alert: ExhibitAnchorLate
        expr: max(exhibit_anchor_lag_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An anchor is overdue, so a rollback could go unnoticed. `exhibit status` names the tenant. Check the sealers, the archive and the timestamp authority.

      - alert: ExhibitSealerFailing
        expr: max(exhibit_problems{kind=~"sealing_fails|anchoring_fails|ledger_key_unavailable"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The sealer keeps failing, perhaps on an archive that is full or down, or on the service that keeps its key. `exhibit status` has the cause.

      - alert: ExhibitOutboxStuck
        expr: max(exhibit_outbox_age_seconds) > 120
        labels: {severity: warning}
        annotations:
          summary: Exports do not reach the queue. Check Redis and the dispatchers.

      - alert: ExhibitOutboxDead
        expr: max(exhibit_outbox_dead_events) > 0
        labels: {severity: critical}
        annotations:
          summary: An export fails unless its outbox event is requeued within 24 hours.

      - alert: ExhibitNoWorker
        expr: max(exhibit_exports_queued) > 0 and max(exhibit_exports_processing) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Exports are queued and no worker takes them.

      - alert: ExhibitExportsFailing
        expr: sum(increase(exhibit_export_attempts_total{outcome="postponed"}[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: Attempts keep failing. The workers' logs have the cause.

      - alert: ExhibitBuildingFails
        expr: max(exhibit_problems{kind="building_fails"}) > 0 and max(exhibit_exports_queued + exhibit_exports_processing) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Exports wait because workers keep failing, perhaps on the archive or on the service that keeps the package key. `exhibit status` has the cause.

      - alert: ExhibitLeasesRunningOut
        expr: sum(increase(exhibit_recoveries_total{lost="lease"}[1h])) > 3
        labels: {severity: warning}
        annotations:
          summary: Workers keep dying or freezing in the middle of exports.

      - alert: ExhibitMaintenanceOverdue
        expr: time() - max(exhibit_maintenance_last_run_timestamp_seconds) > 3 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No maintenance pass has ended for three hours, so nothing is purged.

      - alert: ExhibitMaintenanceFailing
        expr: max(exhibit_maintenance_failed_steps) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A maintenance step keeps failing. `exhibit status` names it.

      - alert: ExhibitDeliveryStopped
        expr: max(exhibit_problems{kind="delivery_stopped"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: There are sinks or schedules, and no process runs the role delivery.

      - alert: ExhibitDeliveryFailing
        expr: max(exhibit_sinks_failing + exhibit_schedules_failing + exhibit_sink_dead_notices) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A sink or a schedule keeps failing. The log names its tenant, and `exhibit sink list` or `exhibit schedule list` the cause.

      - alert: ExhibitDeliveryMissed
        expr: sum(increase(exhibit_sink_events_total{outcome="missed"}[1h])) + sum(increase(exhibit_schedule_periods_total{outcome="missed"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A sink has passed over events, or a schedule a period. The trail's sink.miss and schedule.miss say why.

      - alert: ExhibitServerErrors
        expr: sum(rate(exhibit_http_requests_total{status=~"5.."}[5m])) > 0.05 * sum(rate(exhibit_http_requests_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than one request in twenty gets a 5xx answer.

      - alert: ExhibitRecordsSetAside
        expr: sum(increase(exhibit_intake_rejects_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A log shipper sends records that cannot be stored. The server's log names the tenant, and `exhibit rejects` the cause.

      - alert: ExhibitRecordsDiscarded
        expr: sum(increase(exhibit_intake_rejects_discarded_total[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: Bad records are being lost, because a tenant's rejects are full. Replay or drop them with `exhibit rejects`.

      # Not increase(): a consumer finds a gap as it starts, before its first scrape.
      - alert: ExhibitStreamRecordsMayBeLost
        expr: max(exhibit_stream_gaps_total) > 0
        labels: {severity: critical}
        annotations:
          summary: A shard went unread for longer than the stream's retention. The consumer's log says since when; restart it to clear this.
