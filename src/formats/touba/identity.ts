import { hash } from "node:crypto";
import { canonicalDigest, CanonicalHash, type JsonObject } from "../../json.js";
import type { CheckedEvent } from "./rules/event-rules.js";

/** Touba's own counters, which start again at every launch. */
export const isCounter = (runId: string): boolean => /^(?:run|trigger-runner)-\d+$/.test(runId);

const shortHash = (...parts: unknown[]): string => hash("sha256", JSON.stringify(parts)).slice(0, 32);

/** Derives a segment's trace id, and the keys that tie it to the segments before and after it, from parsed content. */
export class Identity {
  fingerprint = 0;
  readonly #header: JsonObject;
  readonly #runId: string;
  readonly #segmentId: string | undefined;
  #family = "";
  #isWeak = false;
  /** Kept only for a file whose header and first event could be another run's too. */
  #content: CanonicalHash | undefined;
  #firstIndex = 0;
  #lastIndex = 0;
  #checkpointLoaded: unknown;
  #checkpointCreated: unknown;

  /** `segmentId` is the journal row's. */
  constructor(header: JsonObject, runId: string, segmentId: string | undefined) {
    this.#header = header;
    this.#runId = runId;
    this.#segmentId = segmentId;
  }

  add(event: unknown, { kind, index, observedAt, payload }: CheckedEvent): void {
    if (!this.#family) this.#begin(event, index, observedAt);
    this.#content?.add(event);
    this.#lastIndex = index;
    // From the event itself, so that neither the level nor the mappings change it.
    const name = (event as { kind: string }).kind;
    let mixed =
      Math.imul(this.fingerprint, 31) + (observedAt | 0) + name.length + (name.charCodeAt(name.length >> 1) << 8);
    if (kind === "call_started" || kind === "agent_capability_selected" || kind === "run_completed") {
      const text = payload.target_ref ?? payload.selected_ref ?? payload.reason;
      if (typeof text === "string")
        for (let i = 0; i < text.length; i++) mixed = Math.imul(mixed, 33) ^ text.charCodeAt(i);
    } else if (kind === "human_approval_checkpoint_loaded") this.#checkpointLoaded = payload.trace_prefix_digest;
    else if (kind === "human_approval_checkpoint_created") this.#checkpointCreated = payload.trace_prefix_digest;
    this.fingerprint = mixed | 0;
  }

  /** Empty before the first event. */
  get family(): string {
    return this.#family;
  }

  get traceId(): string {
    return this.#isWeak ? shortHash(this.#family, this.#segmentId ?? this.#content?.hex()) : this.#family;
  }

  /** Old resumes start at index 0 again, so the checkpoint's digest is the better tie where there is one. */
  get resumes(): string | undefined {
    if (typeof this.#checkpointLoaded === "string") return this.#tie(this.#checkpointLoaded);
    return this.#firstIndex > 0 ? this.#tie(this.#firstIndex) : undefined;
  }

  get pauses(): string[] {
    const byIndex = this.#tie(this.#lastIndex + 1);
    return typeof this.#checkpointCreated === "string" ? [this.#tie(this.#checkpointCreated), byIndex] : [byIndex];
  }

  #tie(point: string | number): string {
    return shortHash(this.#runId, (this.#header.run as JsonObject).air_digest, point);
  }

  #begin(event: unknown, index: number, observedAt: number): void {
    this.#family = canonicalDigest([this.#header, event]).slice(0, 32);
    this.#firstIndex = index;
    this.#isWeak = isCounter(this.#runId) || Number.isNaN(observedAt);
    if (this.#isWeak && !this.#segmentId) this.#content = new CanonicalHash();
  }
}
