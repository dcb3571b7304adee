// Reads OTLP log records as a backend would.
import protobuf from "protobufjs";

const INDEX = "touba.event.sequence_index";

const wire = protobuf
  .parse(
    `syntax = "proto3";
    message Request { repeated ResourceLogs resource_logs = 1; }
    message Resource { repeated KeyValue attributes = 1; }
    message ResourceLogs { Resource resource = 1; repeated ScopeLogs scope_logs = 2; }
    message ScopeLogs { repeated LogRecord log_records = 2; }
    message LogRecord {
      fixed64 time_unix_nano = 1; int32 severity_number = 2; AnyValue body = 5; repeated KeyValue attributes = 6;
      fixed32 flags = 8; bytes trace_id = 9; bytes span_id = 10; fixed64 observed_time_unix_nano = 11; string event_name = 12;
    }
    message KeyValue { string key = 1; AnyValue value = 2; }
    message ArrayValue { repeated AnyValue values = 1; }
    message AnyValue {
      oneof value { string string_value = 1; bool bool_value = 2; int64 int_value = 3; double double_value = 4; ArrayValue array_value = 5; }
    }`,
  )
  .root.lookupType("Request");

const valueOf = ({ arrayValue, intValue, ...other }) =>
  arrayValue?.values.map(valueOf) ?? (intValue === undefined ? Object.values(other)[0] : Number(intValue));
const hex = (id) => (typeof id === "string" ? id : Buffer.from(id).toString("hex"));

/** A request's records, in the shape of the rows of `events`. */
export const rowsIn = ({ resourceLogs = [] }) =>
  resourceLogs
    .flatMap(({ scopeLogs }) => scopeLogs.flatMap(({ logRecords = [] }) => logRecords))
    .map(({ attributes, eventName, timeUnixNano, traceId, spanId }) => {
      const all = Object.fromEntries(attributes.map(({ key, value }) => [key, valueOf(value)]));
      const { "touba.run.id": run_id, [INDEX]: sequence_index, "touba.air.digest": air_digest, ...rest } = all;
      const { "touba.target.ref": target = null, "touba.entry.ref": _, ...fields } = rest;
      const time = new Date(Number(timeUnixNano.slice(0, -6))).toISOString();
      const kind = eventName.replace(/^touba\./, "");
      return {
        time,
        run_id,
        sequence_index,
        kind,
        air_digest,
        trace_id: hex(traceId),
        span_id: hex(spanId),
        target,
        ...fields,
      };
    });

export const acceptedAt = ({ requests }, path) =>
  requests.filter((request) => request.accepted && request.path === path);
export const decoded = ({ isJson, content }) =>
  isJson ? JSON.parse(content) : wire.toObject(wire.decode(content), { longs: String });
export const rowsOf = (request) => rowsIn(decoded(request));
export const received = (backend) => acceptedAt(backend, "/v1/logs").flatMap(rowsOf);
export const keyOf = ({ trace_id, sequence_index }) => `${trace_id} ${sequence_index}`;
