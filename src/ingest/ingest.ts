// The one path from a source to a sink. The source's work runs on the pool, and comes back in input order. Items that
// need other input are set aside until the poll's end. The rest are gathered, and committed a few megabytes at a time.
import { MIB } from "../limits.js";
import type { Found, Sink, Source, Work } from "../model/source.js";
import { Spool } from "../sources/bytes.js";
import { Decider } from "./decider.js";
import { LogTracker } from "./log-tracker.js";
import type { Policy } from "./policy.js";
import { Tally } from "./tally.js";

/** Each commit rewrites some index pages, so a backlog is committed in steps of about this much. */
const COMMIT_BYTES = 3 * MIB;
const COMMIT_ITEMS = 1000;

/** The items that the next commit will write. */
class Batch {
  found: Found[] = [];
  readonly pauses = new Set<string>();
  #bytes = 0;

  get isFull(): boolean {
    return this.#bytes >= COMMIT_BYTES || this.found.length >= COMMIT_ITEMS;
  }

  add(found: Found): void {
    this.found.push(found);
    if (found.item.kind === "segment") for (const key of found.item.pauses ?? []) this.pauses.add(key);
    this.#bytes += (found.staged?.size ?? 0) + (found.item.kind === "segment" ? found.item.spans.length : 0);
  }

  clear(): void {
    for (const { staged } of this.found) staged?.close();
    this.pauses.clear();
    [this.found, this.#bytes] = [[], 0];
  }
}

/**
 * Commits all that one poll of the source yields. If it rejects, as it does when the signal ends it, some of that was not
 * committed, and the source must be rewound. `tally` can be watched meanwhile.
 */
export async function ingest(
  source: Source,
  sink: Sink,
  policy: Policy,
  signal: AbortSignal,
  tally: Tally = new Tally(),
): Promise<Tally> {
  const { mode, pool, waiting, vet } = policy;
  const decider = new Decider(sink.ledger, policy, tally);
  const tracker = sink.ledger.logs && new LogTracker(sink.ledger.logs);
  const batch = new Batch();
  let staged: Spool | undefined;

  const commit = async (): Promise<void> => {
    if (!batch.found.length) return;
    await sink.ready(signal);
    sink.commit((writes) => {
      tracker?.identify(batch.found);
      for (const found of batch.found) decider.write(writes, found);
    });
    batch.clear();
  };

  const take = async (works: AsyncIterable<Work>, mayWait: boolean): Promise<void> => {
    for await (const { outputs, isBarrier } of pool.run(works, signal)) {
      for (const { source, item, staged: waited } of outputs) {
        if (item.kind === "spans") {
          if (item.block.length) (staged ??= new Spool(policy.spoolFolder)).add(item.block);
          continue;
        }
        const found = { source, item, staged: waited ?? staged };
        staged = undefined;
        const due = mayWait ? waiting.sort(found, batch.pauses, policy, tally) : found;
        if (due) batch.add(due);
      }
      if (isBarrier) staged = void staged?.close();
      if (vet) vet(batch.found, false);
      else if (isBarrier || batch.isFull) await commit();
    }
    signal.throwIfAborted();
  };

  try {
    await take(source.poll(mode, signal), true);
    if (!policy.isAheadOfHistory?.() && !waiting.isEmpty) await take(waiting.release(policy, tally, signal), false);
    vet?.(batch.found, true);
    await commit();
    return tally;
  } finally {
    staged?.close();
    batch.clear();
  }
}
