import type { Processing } from "./processing/settings.js";

export const PROTOCOLS = ["http/protobuf", "http/json", "grpc"] as const;
export type Protocol = (typeof PROTOCOLS)[number];

export interface OtlpDestination {
  kind: "otlp";
  /** Delivery is tracked by this name. */
  name: string;
  /** Complete, with its path. It may hold credentials: print it through `describe`. */
  url: string;
  protocol: Protocol;
  headers: Record<string, string>;
  gzip: boolean;
  timeoutMillis: number;
  /** PEM text. */
  tls: { ca?: string | undefined; cert?: string | undefined; key?: string | undefined };
  processing?: Processing | undefined;
}

interface FileDestination {
  kind: "file";
  name: string;
  /** `-` is standard output. */
  path: string;
  processing?: Processing | undefined;
}

export type Destination = OtlpDestination | FileDestination;

/**
 * A destination's log records are delivered as a destination of their own. No configured name has a colon, so none can
 * clash.
 */
export const logsNameOf = (name: string): string => `${name}:logs`;
export const takesLogs = ({ name }: { name: string }): boolean => name.endsWith(":logs");

/** Messages are written about spans. For a queue of logs, this says "log record" in their place. */
export const wordedFor = (name: string, message: string): string =>
  takesLogs({ name })
    ? message.replace(/(?<=^|[\d.] |the |no |without )([sS])pan(?=s?\b)/g, (_, first) =>
        first === "s" ? "log record" : "Log record",
      )
    : message;

/** Where a destination leads, without its credentials. */
export function describe(destination: Destination): string {
  if (destination.kind === "file") return destination.path === "-" ? "standard output" : destination.path;
  const { origin, pathname } = new URL(destination.url);
  return destination.protocol === "grpc" ? origin : origin + pathname;
}

/** What a backend made of one request. `reason` is safe to print. */
export type Answer =
  | { kind: "accepted"; rejected: number; reason: string }
  /** The backend is busy or away, and did not take the request. */
  | { kind: "retry"; reason: string; afterMillis?: number | undefined }
  /** A timeout or a reset once connected. The request may have been taken, or be too large for the way there. */
  | { kind: "unanswered"; reason: string }
  /** HTTP 400 or 413, or their like in gRPC: the request's size or some span in it is at fault. */
  | { kind: "invalid"; reason: string }
  /** Any other refusal, and a success that is no OTLP response. */
  | { kind: "refused"; reason: string };

export const ACCEPTED: Answer = { kind: "accepted", rejected: 0, reason: "" };

export interface Client {
  /** Makes one attempt to deliver a request, given in parts. */
  post(parts: Buffer[]): Promise<Answer>;
  /** Whether the last request is half written. If it is posted again unchanged, it goes on where it was. */
  isMidRequest?(): boolean;
  /** Says that the sender is stopping. A client whose `post` has no timeout of its own must now end it soon. */
  interrupt?(): void;
  close(): void;
}
