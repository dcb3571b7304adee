# Prometheus alert rules. The first expects the scrape job to be named touba-otel.
# None uses increase() or rate(), which miss whatever a series has counted before its first sample.
# last_over_time() carries an alert over the scrapes that fail during a restart.
groups:
  - name: touba-otel
    rules:
      - alert: ToubaOtelDown
        expr: up{job="touba-otel"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "touba-otel on {{ $labels.instance }} does not answer"
          description: "Runs stay in the journal and are sent when it is back. Do not archive meanwhile."

      - alert: ToubaOtelJournalNearlyFull
        expr: last_over_time(touba_otel_journal_fullness_ratio[5m]) > 0.8
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Touba's journal on {{ $labels.instance }} is {{ $value | humanizePercentage }} full"
          description: "Touba stops runs when it is full. Run `touba-otel status --wait`, then archive it."

      - alert: ToubaOtelProblem
        expr: last_over_time(touba_otel_problems{code!~"DeliveryFailing|SpansParked|SpansRejected|SegmentsVanished|JournalMovedUnread|RunsQuarantined|JournalNearlyFull|JournalEmpty|SourceMissing|NoSources"}[3m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "touba-otel on {{ $labels.instance }} reports {{ $labels.code }}"
          description: "`touba-otel status` gives the cause and the remedy."

      - alert: ToubaOtelNoJournal
        expr: last_over_time(touba_otel_problems{code=~"SourceMissing|NoSources"}[3m]) > 0
        for: 6h
        labels: { severity: info }
        annotations:
          summary: "touba-otel on {{ $labels.instance }} has found nothing to read"
          description: "Either Touba has not run yet, or the path is wrong. Run `touba-otel doctor`."

      - alert: ToubaOtelReadingBehind
        expr: touba_otel_read_lag_seconds > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "touba-otel on {{ $labels.instance }} has been reading one backlog for {{ $value | humanizeDuration }}"
          description: "Look for a full store or too little CPU."

      - alert: ToubaOtelDeliveryBehind
        expr: last_over_time(touba_otel_delivery_lag_seconds[5m]) > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Spans for {{ $labels.destination }} have waited {{ $value | humanizeDuration }}"
          description: "They are kept and retried. `touba-otel status` gives the backend's answer."

      - alert: ToubaOtelSpansParked
        expr: last_over_time(touba_otel_parked_spans[5m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.destination }} has refused {{ $value }} spans"
          description: "Mend the cause that `touba-otel status` gives, then run `touba-otel replay`."

      - alert: ToubaOtelSpansRejected
        expr: max without (code) (touba_otel_problems{code="SpansRejected"}) > 0
        labels: { severity: warning }
        annotations:
          summary: "A backend rejected spans from {{ $labels.instance }}"
          description: "These spans are lost. `touba-otel status` gives the backend's reason, and the command that acknowledges the loss."

      - alert: ToubaOtelRunsQuarantined
        expr: last_over_time(touba_otel_quarantined_runs[5m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} runs on {{ $labels.instance }} break the trace format"
          description: "`touba-otel status` lists them, and `touba-otel replay --quarantined --discard` drops them."

      - alert: ToubaOtelRunsVanished
        expr: max without (code) (touba_otel_problems{code=~"SegmentsVanished|JournalMovedUnread"}) > 0
        labels: { severity: warning }
        annotations:
          summary: "Runs on {{ $labels.instance }} were archived before they were read"
          description: "Watch the archive to send them. `touba-otel status` gives the command that acknowledges the loss."

      - alert: ToubaOtelSlowRead
        expr: max_over_time(touba_otel_journal_lock_hold_max_seconds[15m]) > 1
        labels: { severity: warning }
        annotations:
          summary: "A read on {{ $labels.instance }} held Touba's journal for {{ $value | humanizeDuration }}"
          description: "Five seconds can fail a run. Remove any CPU limit and check the disk. This clears 15 minutes after a restart."

      - alert: ToubaOtelMetricsLost
        expr: time() - (max_over_time(touba_otel_metrics_lost_timestamp_seconds[15m]) > 0) < 900
        labels: { severity: warning }
        annotations:
          summary: "Metric points that {{ $labels.instance }} pushed were rejected or not confirmed"
          description: "Figures from pushed metrics may be too low. The log has the count and the reason."

      # From the last OTLP push, so it covers a Job that is never scraped.
      - alert: ToubaOtelEndedWithProblem
        expr: last_over_time(touba_otel_exit_problems[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: "touba-otel of {{ $labels.job }} ended with {{ $labels.code }}"
          description: "Some spans had not arrived. They are lost if its state folder ended with it. Its log has the cause."

  # About the agents, not the bridge. Set each threshold to what is unusual for yours.
  - name: touba-runs
    rules:
      # More than a fifth of a workflow's runs, and at least five.
      - alert: ToubaRunsFailing
        expr: |
          (sum by (gen_ai_workflow_name) (
            last_over_time(touba_runs_total{touba_run_status="failure"}[30m])
              - last_over_time(touba_runs_total{touba_run_status="failure"}[1d] offset 30m)
            or last_over_time(touba_runs_total{touba_run_status="failure"}[30m])
          ) >= 5) / sum by (gen_ai_workflow_name) (
            last_over_time(touba_runs_total[30m])
              - last_over_time(touba_runs_total[1d] offset 30m)
            or last_over_time(touba_runs_total[30m])
          ) > 0.2
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the runs of {{ $labels.gen_ai_workflow_name }} failed in 30 minutes"
          description: "`touba-otel inspect .touba --failed --since 30m` lists them."

      - alert: ToubaSpendHigh
        expr: |
          sum by (touba_cost_currency) (
            last_over_time(touba_cost_total[1h])
              - last_over_time(touba_cost_total[1d] offset 1h)
            or last_over_time(touba_cost_total[1h])
          ) > 50
        labels: { severity: warning }
        annotations:
          summary: "Models cost {{ $value | humanize }} {{ $labels.touba_cost_currency }} in an hour"
          description: "`touba-otel inspect .touba --cost --since 1h` gives the cost by agent."

      - alert: ToubaRefusalsHigh
        expr: |
          sum by (touba_event_kind) (
            last_over_time(touba_refusals_total[15m])
              - last_over_time(touba_refusals_total[1d] offset 15m)
            or last_over_time(touba_refusals_total[15m])
          ) > 10
        labels: { severity: warning }
        annotations:
          summary: "Touba wrote {{ $labels.touba_event_kind }} {{ $value }} times in 15 minutes"
          description: "`touba-otel events .touba --since 15m --kind {{ $labels.touba_event_kind }}` lists them."

      - alert: ToubaApprovalStale
        expr: last_over_time(touba_longest_wait_seconds{touba_run_reason="human_approval_pending"}[5m]) > 86400
        labels: { severity: warning }
        annotations:
          summary: "A run of {{ $labels.gen_ai_workflow_name }} has waited {{ $value | humanizeDuration }} for an approval"
          description: "`touba-otel events .touba --kind human_approval_paused,human_approval_decided` shows which."
