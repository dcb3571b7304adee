import { guard } from "../../../mapping/guards.js";
import { isClean } from "./leaks.js";

export type Artifact = "trace" | "air" | "sources" | "manifest" | "audit_manifest";

/** Where a fault is. `path` and the two ids after `event_id` are ours; the rest is Touba's. */
export interface Place {
  artifact: Artifact;
  field?: string | undefined;
  path?: string | undefined;
  event_id?: string | undefined;
  run_id?: string | undefined;
  segment_id?: string | undefined;
}

export interface Diagnostic extends Place {
  severity: "error" | "warning";
  code: string;
  /** In a folder, the file's path from there. */
  file?: string | undefined;
  message: string;
}

const MAX_PER_CODE = 100;

/** A name from the input, if it may be repeated. */
export const shown = (value: unknown): string | undefined =>
  guard("id", value) !== undefined && isClean([value]) ? (value as string) : undefined;

/** What an audit has found. Past a bound, findings are only counted. */
export class Diagnostics {
  readonly listed: Diagnostic[] = [];
  unlisted = 0;
  /** The file of a folder that is being audited. */
  file: string | undefined;
  readonly #counts = new Map<string, number>();

  get status(): "ok" | "warning" | "failed" {
    if (this.listed.some(({ severity }) => severity === "error")) return "failed";
    return this.listed.length ? "warning" : "ok";
  }

  add(code: string, message: string, place: Place, severity: Diagnostic["severity"] = "error"): void {
    const count = (this.#counts.get(code) ?? 0) + 1;
    this.#counts.set(code, count);
    if (count > MAX_PER_CODE) return void this.unlisted++;
    const ids = { event_id: shown(place.event_id), run_id: shown(place.run_id), segment_id: shown(place.segment_id) };
    const file = this.file && (isClean([this.file]) ? this.file : "withheld");
    this.listed.push({ severity, code, message, file, ...place, ...ids });
  }
}
