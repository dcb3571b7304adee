// What formats make of their input, and sources hand to `ingest`.
import type { JsonObject } from "../json.js";
import type { FileState } from "./logs.js";
import type { Level, Mappings } from "./mappings.js";

/** The `error.type` of spans that were still open when their run was given up on. */
export const INCOMPLETE = "Incomplete";

/** The reasons of a segment that stops so that a later one can go on. */
export const PAUSE_REASONS: ReadonlySet<unknown> = new Set(["human_approval_pending", "user_input_pending"]);

export interface ReadOptions {
  mappings: Mappings;
  level: Level;
  /** Refuse what is otherwise only reported. */
  strict: boolean;
  /** Put a log record of each governance event among the spans: see otlp/log-records.ts. */
  logs?: boolean | undefined;
  /** Keep Touba's error texts beside the spans, for a terminal. No setting gives it, so the daemon never does. */
  messages?: boolean | undefined;
}

/** Where a JSON value came from. */
export interface Origin {
  /** The file's real path, or another name that tells this source from others. Never exported. */
  source: string;
  /** The value's byte offset in its source. */
  offset: number;
  /** Anchors traces that have no times of their own. */
  modifiedAt: number;
  /** Named by the user, not found in a folder. */
  named: boolean;
  /** Undefined unless the source is a file that can be read again. */
  file?: FileState;
}

/** The codes of the notices that say what the spans lack. Every other notice is about the input. */
export const VALUE_LEFT_OUT = "ValueLeftOut";
export const ROUTINE_EVENTS_DROPPED = "RoutineEventsDropped";

/** Something tolerated, such as an unknown key, or left out: how often it was met, and where first. */
export interface Notice {
  code: string;
  count: number;
  path: string;
  message: string;
  /** The attribute whose values were left out. */
  field?: string;
  /** Where something was left out: `run` and its guarded id, or else `trace` and its id. */
  run?: string;
}

/** What a run can be searched by. Every string has passed its guard. */
export interface SegmentSummary {
  runId: string | undefined;
  entry: string | undefined;
  /** `running` until the run has an outcome. */
  status: string;
  reason: string | undefined;
  /** The root's `error.type`. */
  error: string | undefined;
  start: number;
  /** The time of the last event. */
  end: number;
  /** The `sequence_index` of the last event, in a format that numbers them. */
  lastIndex?: number;
  /** False when the times are invented. */
  timed: boolean;
  agents: string[];
  tools: string[];
  /** `SegmentFigures` as JSON, of all that has been read of the segment. */
  figures?: string | undefined;
}

export interface SpanReference {
  traceId: string;
  spanId: string;
  /** W3C's trace flags: 1 is sampled, 2 promises a random trace id. */
  traceFlags?: number | undefined;
  /** W3C's `tracestate` header. */
  traceState?: string | undefined;
  /** False for a span of this process. */
  isRemote?: boolean | undefined;
}

/** The span that a run says it was started from. */
export interface NamedCaller {
  span: SpanReference;
  isResume: boolean;
  /** The position of the event that named the caller. No span had ended before there. */
  knownAt: number;
}

/** A run, read as far as its source goes. Reading it again, or further, is safe: publishing drops what was sent. */
export interface Segment {
  kind: "segment";
  format: string;
  /** 32 hex digits. */
  traceId: string;
  /**
   * A digest of how the run begins, and so equal for all copies of it. It is the trace id too, unless two runs could
   * begin alike: then a copy in a journal and one in a file have different trace ids, and are called twins.
   */
  family: string;
  /** Set if the trace id is derived from the run's place in a file. `content` is a digest without that: see logs.ts. */
  place?: { content: string; origin: Origin } | undefined;
  /** A cheap hash of the events read so far, which tells apart two runs of one family. */
  fingerprint: number;
  level: Level;
  /** The journal row that it was read from. */
  segmentId?: string | undefined;
  /** How many events have been read. */
  position: number;
  /** False when the source may still grow. */
  finished: boolean;
  /** The spans that ended since the last step, with placeholders for ids: see otlp/block.ts. */
  spans: Uint8Array;
  /** The spans still open, likewise, and marked incomplete. They are sent if the run is given up on. */
  openSpans?: Uint8Array | undefined;
  /**
   * The source has lost its events before `position`, so spans that were open then are no longer among `openSpans`.
   * Those that hold one of the `continued` ids have been opened anew.
   */
  gap?: { position: number; continued: string[] } | undefined;
  summary: SegmentSummary;
  /** When the last of its open calls would time out. Until then, silence does not show that the run has died. */
  waitsUntil?: number | undefined;
  caller?: NamedCaller | undefined;
  /** Opaque keys: a run that `resumes` one of another's `pauses` continues it. */
  resumes?: string | undefined;
  /** The position of the event that showed it to be a resume. */
  resumesAt?: number | undefined;
  pauses?: string[] | undefined;
  /** Raw input, if `ReadOptions.messages` asks for it, by the index of each event: never store or send it. */
  messages?: Map<number, string> | undefined;
  /** Values that guards left out since the last step. */
  omitted: number;
  notices: Notice[];
}

/** Input that breaks a rule. A refusal is stored and shown, so it holds no value from the input but a guarded run id. */
export interface Refusal {
  kind: "refused";
  code: string;
  /** A JSON path, in which keys that we do not know are `*`. */
  path: string;
  message: string;
  runId?: string | undefined;
  segmentId?: string | undefined;
  /** Where its JSON value begins in a file that holds several. */
  offset?: number | undefined;
  /** Tells this run from others in its source. */
  identity?: string | undefined;
  /** What the run will be known by if it comes whole: one of `RUN_KEYS`, or the journal row that this input points to. */
  runKey?: string | undefined;
  referredSegmentId?: string | undefined;
  /** A digest of the input at fault, to tell this refusal from a later one in the same place. */
  digest?: string | undefined;
  /** Each of the run's values gives such a refusal, with one `identity`. Only the first counts. */
  isRepeated?: boolean | undefined;
  /** The shape of the value at fault. */
  diagnostic?: JsonObject | undefined;
  /** The run up to the fault, with its open spans in error: published only if the run was live. */
  partial?: Segment | undefined;
  /** The segment was still open in its journal. */
  isLive?: boolean | undefined;
  /** More input may withdraw the refusal, as when a file is cut short. */
  isProvisional?: boolean | undefined;
}

/** The code of a refusal for segments that left their journal before they were read. */
export const VANISHED = "SegmentVanished";

/** A page or a reference, which waits for the rest of its segment. Its other fields are its refusal if that never comes. */
export interface Fragment<Content = unknown> extends Omit<Refusal, "kind"> {
  kind: "fragment";
  /** Raw input: never store or show it. */
  content: Content;
}

/** Valid input that gives no spans. */
export interface Skip {
  kind: "skipped";
  /** Why, in a few words. */
  reason: string;
  segmentId?: string | undefined;
}

export type Reading = Segment | Refusal | Skip;

/** A long run comes as blocks of spans without ids, then the reading that says whether they may be published. */
export type Step = Reading | Fragment | { kind: "spans"; block: Uint8Array };

/** Touba withholds a skill pack's scripts as a matter of course, and writes that as a refusal with this reason. */
export const ROUTINE_REFUSAL = "script_content_not_loaded";
