# Prometheus alert rules. The first expects the scrape job to be named touba-otel.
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
        expr: touba_otel_journal_fullness_ratio > 0.8
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Touba's journal on {{ $labels.instance }} is {{ $value | humanizePercentage }} full"
          description: "Touba stops runs when it is full. Run `touba-otel status --wait`, then archive it."

      - alert: ToubaOtelProblem
        expr: touba_otel_problems{code!~"DeliveryFailing|SpansParked|RunsQuarantined|JournalNearlyFull|JournalEmpty|SourceMissing|NoSources"} > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "touba-otel on {{ $labels.instance }} reports {{ $labels.code }}"
          description: "`touba-otel status` gives the cause and the remedy."

      - alert: ToubaOtelNoJournal
        expr: touba_otel_problems{code=~"SourceMissing|NoSources"} > 0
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
        expr: touba_otel_delivery_lag_seconds > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Spans for {{ $labels.destination }} have waited {{ $value | humanizeDuration }}"
          description: "They are kept and retried. `touba-otel status` gives the backend's answer."

      - alert: ToubaOtelSpansParked
        expr: touba_otel_parked_spans > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.destination }} has refused {{ $value }} spans"
          description: "Mend the cause that `touba-otel status` gives, then run `touba-otel replay`."

      - alert: ToubaOtelSpansRejected
        expr: increase(touba_otel_rejected_spans_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.destination }} took a request but rejected some of its spans"
          description: "These spans are lost. The log has the backend's reason."

      - alert: ToubaOtelRunsQuarantined
        expr: touba_otel_quarantined_runs > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} runs on {{ $labels.instance }} break the trace format"
          description: "`touba-otel status` lists them, and `touba-otel replay --quarantined --discard` drops them."

      - alert: ToubaOtelRunsVanished
        expr: increase(touba_otel_vanished_segments_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "Runs on {{ $labels.instance }} were archived before they were read"
          description: "Watch or convert the archive to send them."

      - alert: ToubaOtelSlowRead
        expr: touba_otel_journal_lock_hold_max_seconds > 1
        labels: { severity: warning }
        annotations:
          summary: "A read on {{ $labels.instance }} held Touba's journal for {{ $value | humanizeDuration }}"
          description: "Five seconds can fail a run. Remove any CPU limit and check the disk. A restart clears this."
