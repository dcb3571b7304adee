import { hash, randomUUID } from "node:crypto";
import stringify from "fast-json-stable-stringify";
import { traceparentOf } from "../config/trace-context.js";
import type { Daemon } from "../daemon/daemon.js";
import { expiryOf, steadyNow } from "../daemon/retention.js";
import { ingest } from "../ingest/ingest.js";
import { refusalMessage } from "../ingest/messages.js";
import type { Policy } from "../ingest/policy.js";
import { refusedOf } from "../ingest/report.js";
import { bytesSource } from "../ingest/text-source.js";
import { Waiting } from "../ingest/waiting.js";
import { WorkerPool } from "../ingest/worker-pool.js";
import { MIB } from "../limits.js";
import type { Refusal, Segment } from "../model/items.js";
import type { Level } from "../model/mappings.js";
import type { Found, Sink } from "../model/source.js";
import { quarantineKeyOf } from "../model/verdicts.js";
import { invalidRequest, RequestError } from "../query/errors.js";
import type { PostParameters } from "../query/parameters.js";
import type { RunQueries } from "../query/run-queries.js";
import { bytesOf } from "../sources/bytes.js";
import { firstRequest, saveFirstRequest } from "../store/idempotency.js";
import type { StoreBatch } from "../store/store-sink.js";
import { type AnswerOptions, PostAnswer, type Posted } from "./post-answer.js";

const SOURCE = "POST /v1/runs";
const MAX_RUNS = 1000;
const MAX_DIAGNOSTICS = 20;
const MAX_QUARANTINED = 1000;
const MIN_KEY_MILLIS = 86_400_000;

interface Post {
  body: Buffer;
  query: PostParameters;
  idempotencyKey: string | undefined;
  traceparent: string | undefined;
  tracestate: string | undefined;
}

/** All that an answer depends on besides the content. It is kept in place of the answer, which may hold unretained spans. */
interface Terms extends AnswerOptions {
  ceiling: Level;
  source: string;
  receivedAt: number;
}

/** The same JSON, however it is laid out, is the same content. A large body is compared as it is. */
function digestOf(body: Buffer): string {
  try {
    return hash("sha256", body.length > MIB ? body : stringify(JSON.parse(new TextDecoder().decode(body))));
  } catch {
    return hash("sha256", body);
  }
}

/** `POST /v1/runs`. A request is stored whole or not at all, and answered only once it is on disk. */
export class PostedRuns {
  readonly #daemon: Daemon;
  readonly #queries: RunQueries;
  #last: Promise<unknown> = Promise.resolve();

  constructor(daemon: Daemon, queries: RunQueries) {
    this.#daemon = daemon;
    this.#queries = queries;
  }

  /** One at a time, so that two requests with one key cannot both be the first. */
  post(request: Post): Promise<Posted> {
    const answer = this.#last.then(() => this.#post(request));
    this.#last = answer.catch(() => undefined);
    return answer;
  }

  async #post({ body, query, idempotencyKey, traceparent, tracestate }: Post): Promise<Posted> {
    const { store, settings, reporter, eviction } = this.#daemon;
    const key = idempotencyKey ? hash("sha256", idempotencyKey) : undefined;
    const digest = key && digestOf(body);
    const first = key ? firstRequest(store.db, key, steadyNow()) : undefined;
    if (first && first.digest !== digest)
      throw new RequestError("idempotency_conflict", "this Idempotency-Key was used with other content");
    // An empty one, as from an unset variable, must not turn the check off.
    if (!first && (query.expected_mapping_version ?? reporter.mappingVersion) !== reporter.mappingVersion) {
      throw new RequestError("mapping_drift", "the mappings have changed; read /v1/mappings, and send again", {
        mapping_version: reporter.mappingVersion,
      });
    }
    const terms: Terms = first
      ? (JSON.parse(first.answer) as Terms)
      : {
          level: query.trace_level,
          ceiling: settings.level,
          caller: { link: traceparentOf(traceparent ?? "", tracestate) },
          linked: traceparent === undefined ? undefined : [],
          source: `${SOURCE} ${randomUUID()}`,
          receivedAt: Date.now(),
        };
    const expiresAt = expiryOf(settings.retention, query.store && query.store === "true");
    const keyExpiresAt = Math.max(expiryOf(settings.retention), expiresAt, Date.now() + MIN_KEY_MILLIS);
    const answer = new PostAnswer(this.#queries, settings.mappings, terms);
    const stored = this.#daemon.sink("posted", () => expiresAt);
    let batch: StoreBatch | undefined;
    const sink: Sink = {
      ledger: stored.ledger,
      ready: async () => {
        if (!first && eviction.makeRoom() !== "enough")
          throw new RequestError("store_busy", "the store is full of undelivered spans; try again later");
      },
      commit: (write) => {
        // A repeat is read only to be answered.
        if (first)
          return write({
            publish: () => undefined,
            refuse: () => false,
            skip: () => undefined,
            checkpoint: () => undefined,
          });
        stored.commit((writes) => {
          write((batch = writes));
          if (key) saveFirstRequest(store.db, key, { digest: digest!, answer: JSON.stringify(terms) }, keyExpiresAt);
        });
        store.wal.syncNow();
      },
    };
    await this.#ingest(body, terms, settings.strict && !first, sink, (publisher, found, admission) => {
      const { record, hasNews } = admission;
      const segment = found.item as Segment;
      if (!first) answer.noteLink(segment, admission);
      answer.add(publisher, segment, found.staged);
      if (!hasNews && record.finished)
        batch?.keepCopy(record, segment, publisher.preview(segment, record, found.staged, terms.caller));
    });
    return answer.body();
  }

  async #ingest(
    body: Buffer,
    terms: Terms,
    strict: boolean,
    sink: Sink,
    beforePublishing: Policy["beforePublishing"],
  ): Promise<void> {
    const { mappings, logs, stateDir, abandonAfterMillis } = this.#daemon.settings;
    const pool = new WorkerPool({ mappings, level: terms.ceiling, strict, logs }, 1);
    const source = bytesSource(
      SOURCE,
      bytesOf(body),
      { source: terms.source, modifiedAt: terms.receivedAt, named: true },
      pool.options,
    );
    const waiting = new Waiting(sink.ledger);
    const policy: Policy = {
      mode: "final",
      pool,
      spoolFolder: stateDir,
      waiting,
      caller: terms.caller,
      abandonAfterMillis,
      openSegments: "follow",
      vet: (found, isAll) => this.#vet(found, isAll),
      beforePublishing,
    };
    await ingest(source, sink, policy, new AbortController().signal).finally(() => waiting.close());
  }

  #vet(found: Found[], isAll: boolean): void {
    if (found.length > MAX_RUNS) throw new RequestError("too_large", `a request holds at most ${MAX_RUNS} runs`);
    const refusals = isAll
      ? found.flatMap(({ item }) => (item.kind === "refused" ? [item] : [])).slice(0, MAX_DIAGNOSTICS)
      : [];
    if (!refusals.length) return;
    const message = refusalMessage("the body", refusals[0]!);
    if (refusals[0]!.code.endsWith("LimitExceeded")) throw new RequestError("too_large", message);
    if (/^(?:Json|Encoding|Input|Format)/.test(refusals[0]!.code)) throw invalidRequest(message);
    this.#quarantine(refusals);
    throw new RequestError("validation_error", message, {
      diagnostics: refusals.map((refusal) => refusedOf(SOURCE, refusal)),
    });
  }

  /** The sender has been told, so there is no span for the backend: only an entry for whoever asks why a run is missing. */
  #quarantine(refusals: Refusal[]): void {
    const { store, health } = this.#daemon;
    store.db.transaction(() => {
      for (const refusal of refusals) {
        const key = quarantineKeyOf(`${SOURCE} ${refusal.runId}`, refusal);
        // A body is never read again, so this is a new refusal even if one like it was discarded.
        store.quarantine.release(key);
        store.quarantine.hold(key, SOURCE, refusal, Date.now());
      }
      store.quarantine.trim(SOURCE, MAX_QUARANTINED);
    });
    health.counters.quarantined_runs += refusals.length;
    health.log.write("warn", "post_refused", refusalMessage(SOURCE, refusals[0]!), { code: refusals[0]!.code });
  }
}
