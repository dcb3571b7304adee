import protobuf from "protobufjs";

const request = protobuf
  .parse(
    `syntax = "proto3";
    message Request { repeated ResourceMetrics resource_metrics = 1; }
    message ResourceMetrics { Resource resource = 1; repeated ScopeMetrics scope_metrics = 2; }
    message Resource { repeated KeyValue attributes = 1; }
    message ScopeMetrics { repeated Metric metrics = 2; }
    message Metric { string name = 1; string unit = 3; Sum sum = 7; Histogram histogram = 9; }
    message Sum { repeated NumberPoint data_points = 1; int32 aggregation_temporality = 2; bool is_monotonic = 3; }
    message Histogram { repeated HistogramPoint data_points = 1; int32 aggregation_temporality = 2; }
    message NumberPoint { double as_double = 4; repeated KeyValue attributes = 7; }
    message HistogramPoint {
      fixed64 start_time_unix_nano = 2; fixed64 time_unix_nano = 3; fixed64 count = 4; double sum = 5;
      repeated fixed64 bucket_counts = 6; repeated double explicit_bounds = 7; repeated KeyValue attributes = 9;
      double min = 11; double max = 12;
    }
    message KeyValue { string key = 1; AnyValue value = 2; }
    message AnyValue { string string_value = 1; }`,
  )
  .root.lookupType("Request");

/** An OTLP metrics request in the shape of its JSON form. */
export const metricsFromProtobuf = (body: Uint8Array) => request.toObject(request.decode(body), { longs: String });
