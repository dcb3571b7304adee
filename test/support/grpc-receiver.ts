import { type ChannelOptions, Metadata, Server, ServerCredentials, type status } from "@grpc/grpc-js";
import protobuf from "protobufjs";
import { onTestFinished } from "vitest";
import { otlp, type Span, spansFromProtobuf } from "./spans.js";

/** With a `code` the call fails. No answer at all accepts it. */
type GrpcAnswer = { code?: status; details?: string; retryMillis?: number; rejected?: number } | undefined;

interface GrpcCall {
  index: number;
  spans: Span[];
  metadata: Record<string, unknown>;
  arrivedAt: number;
  accepted: boolean;
}

const rpc = protobuf.parse(`
  syntax = "proto3";
  message Status { int32 code = 1; string message = 2; repeated Any details = 3; }
  message Any { string type_url = 1; bytes value = 2; }
  message RetryInfo { Duration retry_delay = 1; }
  message Duration { int64 seconds = 1; int32 nanos = 2; }`).root;

function trailersOf({ code, retryMillis }: NonNullable<GrpcAnswer>): Metadata {
  const trailers = new Metadata();
  if (retryMillis === undefined) return trailers;
  const retryDelay = { seconds: Math.floor(retryMillis / 1000), nanos: (retryMillis % 1000) * 1e6 };
  const value = rpc.lookupType("RetryInfo").encode({ retryDelay }).finish();
  const details = [{ typeUrl: "type.googleapis.com/google.rpc.RetryInfo", value }];
  trailers.set("grpc-status-details-bin", Buffer.from(rpc.lookupType("Status").encode({ code, details }).finish()));
  return trailers;
}

/** An OTLP/gRPC backend on loopback, shut down after the test. */
export async function startGrpcReceiver({
  answer = (() => undefined) as (call: GrpcCall) => GrpcAnswer,
  credentials = ServerCredentials.createInsecure(),
  options = {} as ChannelOptions,
} = {}) {
  const calls: GrpcCall[] = [];
  const server = new Server(options);
  const handle = ({ request, metadata }, reply) => {
    const spans = spansFromProtobuf(request);
    const call = {
      index: calls.length,
      spans,
      metadata: metadata.getMap(),
      arrivedAt: performance.now(),
      accepted: false,
    };
    calls.push(call);
    const { code, details, rejected, ...rest } = answer(call) ?? {};
    if (code) return reply({ code, details, metadata: trailersOf({ code, ...rest }) });
    call.accepted = true;
    const response = rejected ? { partialSuccess: { rejectedSpans: rejected, errorMessage: details } } : {};
    reply(null, Buffer.from(otlp.lookupType("Response").encode(response).finish()));
  };
  const same = (bytes) => bytes;
  server.register("/opentelemetry.proto.collector.trace.v1.TraceService/Export", handle, same, same, "unary");
  const port = await new Promise<number>((resolve, reject) =>
    server.bindAsync("127.0.0.1:0", credentials, (error, bound) => (error ? reject(error) : resolve(bound))),
  );
  onTestFinished(() => server.forceShutdown());
  return { port, calls, spans: () => calls.flatMap((call) => (call.accepted ? call.spans : [])) };
}
