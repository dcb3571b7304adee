import { hash } from "node:crypto";
import { canonicalDigest, CanonicalHash } from "../../canonical-json.js";
import { type JsonObject } from "../../json.js";
import { Carriers } from "./carriers.js";
import type { CheckedEvent } from "./rules/event-rules.js";

/** Touba's own counters, which start again at every launch. */
export const isCounter = (runId: string): boolean => /^(?:run|trigger-runner)-\d+$/.test(runId);

export const familyOf = (header: JsonObject, firstEvent: unknown): string =>
  canonicalDigest([header, firstEvent]).slice(0, 32);

const shortHash = (...parts: unknown[]): string => hash("sha256", JSON.stringify(parts)).slice(0, 32);

/** The trace ids that a journal's segment can have, its family first, unless another segment has that family too. */
export function traceIdsOf(header: JsonObject, firstEvent: unknown, segmentId: string): string[] {
  const family = familyOf(header, firstEvent);
  return [family, shortHash(family, segmentId)];
}

/** Derives a segment's trace id, and the keys that tie it to the segments before and after it, from parsed content. */
export class Identity {
  fingerprint = 0;
  /** The position of the event from which on `resumes` is known. */
  resumesAt = 0;
  readonly carriers: Carriers;
  readonly #header: JsonObject;
  readonly #runId: string;
  readonly #segmentId: string | undefined;
  #family = "";
  /** Another run could have the same header and first event, so the family alone cannot be the trace id. */
  #mayBeginAlike = false;
  /** A digest of all the events, which tells such runs apart where no journal row's id does. */
  #content: CanonicalHash | undefined;
  #firstIndex = 0;
  #lastIndex = 0;
  #checkpointLoaded: JsonObject = {};
  #resumesGroup = false;
  #checkpointCreated: unknown;
  /** Approvals in parallel branches that are not decided yet. Kept only where indexes may start again. */
  #waitingInBranches: Set<string> | undefined;

  /** `segmentId` is the journal row's. */
  constructor(header: JsonObject, runId: string, segmentId: string | undefined) {
    this.#header = header;
    this.#runId = runId;
    this.#segmentId = segmentId;
    this.carriers = new Carriers(header.run as JsonObject, runId);
  }

  add(event: unknown, { kind, index, observedAt, payload }: CheckedEvent): void {
    if (!this.#family) this.#begin(event, index, observedAt);
    this.#content?.add(event);
    this.#lastIndex = index;
    const mayShowResume = kind === "human_approval_checkpoint_loaded" || kind === "parallel_group_resumed";
    if (mayShowResume && this.#firstIndex === 0 && this.resumes === undefined) this.resumesAt = index;
    // `kind` is empty if the mappings do not list it, and the fingerprint must not depend on them.
    const name = (event as { kind: string }).kind;
    if (this.carriers.isOpening) this.carriers.add(name, index, payload);
    let mixed =
      Math.imul(this.fingerprint, 31) + (observedAt | 0) + name.length + (name.charCodeAt(name.length >> 1) << 8);
    if (kind === "call_started" || kind === "agent_capability_selected" || kind === "run_completed") {
      const text = payload.target_ref ?? payload.selected_ref ?? payload.reason;
      if (typeof text === "string")
        for (let i = 0; i < text.length; i++) mixed = Math.imul(mixed, 33) ^ text.charCodeAt(i);
    } else if (kind === "human_approval_checkpoint_loaded") this.#checkpointLoaded = payload;
    else if (kind === "human_approval_checkpoint_created") this.#checkpointCreated = payload.trace_prefix_digest;
    else if (kind === "parallel_group_resumed") this.#resumesGroup = true;
    else if (kind === "human_approval_decided") this.#waitingInBranches?.delete(payload.approval_ref as string);
    else if (kind === "human_approval_paused" && this.#firstIndex === 0 && typeof payload.branch_id === "string") {
      if (typeof payload.approval_ref === "string") (this.#waitingInBranches ??= new Set()).add(payload.approval_ref);
    }
    this.fingerprint = mixed | 0;
  }

  /** Empty before the first event. */
  get family(): string {
    return this.#family;
  }

  get traceId(): string {
    return this.#mayBeginAlike ? shortHash(this.#family, this.#segmentId ?? this.#content?.hex()) : this.#family;
  }

  /**
   * The key of the pause that this segment continues. An older Touba starts a resume at index 0 again, so the checkpoint's
   * digest is used where there is one. A paused group logs no checkpoint, so its key is made of the index, or else of
   * the approval that it waited for.
   */
  get resumes(): string | undefined {
    const { kind, trace_prefix_digest: digest, approval_ref: approval } = this.#checkpointLoaded;
    const isGroup = this.#resumesGroup || kind === "parallel_group";
    if (typeof digest === "string" && !isGroup) return this.#resumeKey(digest);
    if (this.#firstIndex > 0) return this.#resumeKey(this.#firstIndex);
    return isGroup && typeof approval === "string" ? this.#resumeKey(approval) : undefined;
  }

  /** Every key that a resume of this segment could have. */
  get pauses(): string[] {
    const digests = typeof this.#checkpointCreated === "string" ? [this.#checkpointCreated] : [];
    return [...digests, this.#lastIndex + 1, ...(this.#waitingInBranches ?? [])].map((point) => this.#resumeKey(point));
  }

  #resumeKey(point: string | number): string {
    return shortHash(this.#runId, (this.#header.run as JsonObject).air_digest, point);
  }

  #begin(event: unknown, index: number, observedAt: number): void {
    this.#family = familyOf(this.#header, event);
    this.#firstIndex = index;
    this.#mayBeginAlike = isCounter(this.#runId) || Number.isNaN(observedAt);
    if (this.#mayBeginAlike && !this.#segmentId) this.#content = new CanonicalHash();
  }
}
