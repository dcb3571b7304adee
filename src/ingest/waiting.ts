// What cannot be committed until other input has been read: pages and references, a resume whose pause is not known yet,
// and in a conversion the open segments. A file's checkpoint waits with its items, so that a restart reads them again.
import { Assembler } from "../formats/touba/journal/index.js";
import type { Refusal, Segment } from "../model/items.js";
import type { FileCheckpoint, Ledger } from "../model/ledger.js";
import type { Found, Output, Work } from "../model/source.js";
import { quarantineKeyOf } from "../model/verdicts.js";
import { REPEATED } from "./decider.js";
import type { Policy } from "./policy.js";
import type { Tally } from "./tally.js";

const STILL_OPEN = "still open, and not yet silent for --abandon-after";
/** Each holds its spans in memory. */
const MAX_WAITING_RESUMES = 2000;

const done = (outputs: Output[]): Work => ({ outputs, bytes: 0 });

export class Waiting {
  readonly #ledger: Ledger;
  readonly #assembler: Assembler;
  #resumes: Found<Segment>[] = [];
  /** The furthest copy of each, by segment id or trace id. */
  readonly #open = new Map<string, Found<Segment>>();
  /** The sources of which something waits, each with its checkpoint once that has come. */
  readonly #checkpoints = new Map<string, FileCheckpoint | undefined>();
  /** What has been refused in the file that is being read, by its key in the quarantine. */
  readonly #refusals = new Map<string, Map<string, Refusal>>();

  /** `journalsFor` names the journals that a source's references may point into. Without it, they are refused. */
  constructor(ledger: Ledger, journalsFor?: (source: string) => string[]) {
    this.#ledger = ledger;
    this.#assembler = new Assembler(ledger, journalsFor);
  }

  /** Why a source's references cannot be read now, by its path. */
  get obstacles(): Map<string, Refusal> {
    return this.#assembler.obstacles;
  }

  get isEmpty(): boolean {
    return !this.#checkpoints.size && !this.#open.size;
  }

  /** Keeps an item that must wait. Returns what is to be committed now, if anything. `pauses` are about to be committed. */
  sort(found: Found, pauses: Set<string>, policy: Policy, tally: Tally): Found | undefined {
    const { source, item } = found;
    // An item after a checkpoint begins another reading of that file, from its start.
    if (this.#checkpoints.get(source)) {
      this.#assembler.forget(source);
      this.#checkpoints.delete(source);
    }
    if (item.kind === "checkpoint")
      return item.of === "file" ? { source, item: this.#sortCheckpoint(source, item) } : found;
    if (item.kind === "refused" && !item.isProvisional && item.segmentId === undefined)
      return this.#noteRefusal(source, item) ? found : undefined;
    if (item.kind === "fragment") this.#assembler.add(source, item);
    else if (item.kind !== "segment") return found;
    else if (this.#isOpen(item, policy)) return void this.#keepFurthest({ ...found, item }, tally);
    else if (this.#lacksPause(item, pauses)) this.#resumes.push({ ...found, item });
    else return found;
    this.#checkpoints.set(source, undefined);
    return undefined;
  }

  /** All that can be completed now, or has waited for too long. */
  async *release(policy: Policy, tally: Tally, signal: AbortSignal): AsyncGenerator<Work> {
    const { mode, pool, abandonAfterMillis } = policy;
    for await (const output of this.#assembler.complete(
      pool.options,
      mode === "final" ? 0 : abandonAfterMillis,
      signal,
    )) {
      const { source, item } = output;
      if (item.kind === "refused" && !item.isProvisional) this.#checkpoints.get(source)?.refusals.push(item);
      yield done([output]);
    }
    const inOrder = ({ item: a }: Found<Segment>, { item: b }: Found<Segment>): number =>
      a.summary.start - b.summary.start || a.summary.lastIndex! - b.summary.lastIndex!;
    const resumes = this.#resumes.splice(0).sort(inOrder);
    const incomplete = this.#assembler.sources();
    const checkpoints = [...this.#checkpoints].flatMap(([source, item]) => {
      if (incomplete.has(source)) return [];
      this.#checkpoints.delete(source);
      return item ? [{ source, item }] : [];
    });
    yield done([...resumes, ...checkpoints]);
    for (const [key, found] of this.#open) {
      this.#open.delete(key);
      if (this.#isDue(found.item, policy)) yield done([found]);
      else this.#drop(found, STILL_OPEN, tally);
    }
  }

  close(): void {
    for (const { staged } of [...this.#resumes, ...this.#open.values()]) staged?.close();
    this.#assembler.close();
  }

  /** False if it only repeats one that has been noted. */
  #noteRefusal(source: string, refusal: Refusal): boolean {
    const noted = this.#refusals.get(source) ?? this.#refusals.set(source, new Map()).get(source)!;
    const key = quarantineKeyOf(source, refusal);
    if (refusal.isRepeated && noted.has(key)) return false;
    noted.set(key, refusal);
    return true;
  }

  /** While a checkpoint waits, the ledger says that its file must be read again from the start. */
  #sortCheckpoint(source: string, given: FileCheckpoint): FileCheckpoint {
    const checkpoint = { ...given, refusals: [...(this.#refusals.get(source)?.values() ?? [])] };
    this.#refusals.delete(source);
    if (!this.#checkpoints.has(source) || !checkpoint.progress) return checkpoint;
    this.#checkpoints.set(source, checkpoint);
    return { ...checkpoint, progress: { ...checkpoint.progress, signature: undefined, consumed: 0, fingerprint: "" } };
  }

  #isOpen({ finished, openSpans, segmentId }: Segment, { openSegments }: Policy): boolean {
    return openSegments !== "follow" && !finished && (segmentId !== undefined || Boolean(openSpans?.length));
  }

  #lacksPause({ resumes, finished }: Segment, uncommitted: Set<string>): boolean {
    if (resumes === undefined || !finished || uncommitted.has(resumes)) return false;
    return this.#resumes.length < MAX_WAITING_RESUMES && !this.#ledger.pause(resumes);
  }

  #keepFurthest(found: Found<Segment>, tally: Tally): void {
    const key = found.item.segmentId ?? found.item.traceId;
    const other = this.#open.get(key);
    const isFurther = !other || other.item.position < found.item.position;
    if (other) this.#drop(isFurther ? other : found, REPEATED, tally);
    if (isFurther) this.#open.set(key, found);
  }

  /** One that has been read whole from elsewhere is let through too, to be counted as a copy. */
  #isDue(
    { summary, waitsUntil = 0, segmentId, traceId }: Segment,
    { openSegments, abandonAfterMillis }: Policy,
  ): boolean {
    if (openSegments === "lastAtAnyAge" || summary.status !== "running") return true;
    const record = segmentId === undefined ? undefined : this.#ledger.bySegmentId(segmentId);
    return (
      Boolean(record ?? this.#ledger.byTraceId(traceId)) ||
      Date.now() >= Math.max(summary.end + abandonAfterMillis, waitsUntil)
    );
  }

  #drop({ staged }: Found, reason: string, tally: Tally): void {
    staged?.close();
    tally.skip(reason);
  }
}
