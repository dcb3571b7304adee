# An OpenTelemetry Collector as the gateway of a fleet of sidecars. It alone holds the backend's key.
#
# It has no queue, batching or retries, on purpose: it answers a sidecar only once the backend has answered. Spans then
# wait on the sidecar's disk during an outage, and gateways can be added and replaced without losing any.
receivers:
  otlp:
    protocols:
      http:
        endpoint: 0.0.0.0:4318
      grpc:
        endpoint: 0.0.0.0:4317

processors:
  # What it refuses is retried by the sidecar.
  memory_limiter:
    check_interval: 1s
    limit_percentage: 80
    spike_limit_percentage: 20

exporters:
  # Older Collectors call this exporter otlphttp.
  otlp_http:
    endpoint: ${env:BACKEND_ENDPOINT}
    headers:
      Authorization: ${env:BACKEND_AUTHORIZATION}
    # Less than the sidecar's 10 s, after which it would send the same spans again.
    timeout: 8s
    sending_queue:
      enabled: false
    retry_on_failure:
      enabled: false

service:
  telemetry:
    logs:
      # When the backend rejects part of a request, sidecars are told of a success, and this log has the only record
      # ("Partial success response"). So no line of it may be sampled away.
      sampling:
        enabled: false
      disable_stacktrace: true
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http]
    metrics:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http]
    logs:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http]
