import { hash, randomUUID } from "node:crypto";
import stringify from "fast-json-stable-stringify";
import { traceparentOf } from "../config/trace-context.js";
import type { Daemon } from "../daemon/daemon.js";
import { expiryOf, steadyNow } from "../daemon/retention.js";
import { ingest } from "../ingest/ingest.js";
import type { Policy } from "../ingest/policy.js";
import { bytesSource } from "../ingest/text-source.js";
import { Waiting } from "../ingest/waiting.js";
import { WorkerPool } from "../ingest/worker-pool.js";
import { MIB } from "../limits.js";
import type { Segment } from "../model/items.js";
import type { Level } from "../model/mappings.js";
import type { Sink } from "../model/source.js";
import { RequestError } from "../query/errors.js";
import type { PostParameters } from "../query/parameters.js";
import type { RunQueries } from "../query/run-queries.js";
import { bytesOf } from "../sources/bytes.js";
import { firstRequest, saveFirstRequest } from "../store/idempotency.js";
import type { StoreBatch } from "../store/store-sink.js";
import { type AnswerOptions, PostAnswer, type Posted } from "./post-answer.js";
import { checkPosted, SOURCE } from "./post-refusals.js";

/** An idempotency key is remembered for at least this long. */
const MIN_KEY_MILLIS = 86_400_000;

interface Post {
  body: Buffer;
  query: PostParameters;
  idempotencyKey: string | undefined;
  traceparent: string | undefined;
  tracestate: string | undefined;
}

/**
 * All that an answer depends on besides the body. It is stored under the idempotency key, and a repeat's answer is made
 * from it again. The answer itself is not stored, since it may hold spans that must not be retained.
 */
interface PostContext extends AnswerOptions {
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
    // An empty version, as from an unset variable, must not turn the check off.
    if (!first && (query.expected_mapping_version ?? reporter.mappingVersion) !== reporter.mappingVersion) {
      throw new RequestError("mapping_drift", "the mappings have changed; read /v1/mappings, and send again", {
        mapping_version: reporter.mappingVersion,
      });
    }
    const context: PostContext = first
      ? (JSON.parse(first.answer) as PostContext)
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
    const answer = new PostAnswer(this.#queries, settings.mappings, context);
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
          if (key) saveFirstRequest(store.db, key, { digest: digest!, answer: JSON.stringify(context) }, keyExpiresAt);
        });
        store.wal.syncNow();
      },
    };
    await this.#ingest(body, context, settings.strict && !first, sink, (publisher, found, admission) => {
      const { record, hasNews } = admission;
      const segment = found.item as Segment;
      if (!first) answer.noteLink(segment, admission);
      answer.add(publisher, segment, found.staged);
      if (!hasNews && record.finished)
        batch?.keepCopy(record, segment, publisher.preview(segment, record, found.staged, context.caller));
    });
    return answer.body();
  }

  async #ingest(
    body: Buffer,
    context: PostContext,
    strict: boolean,
    sink: Sink,
    beforePublishing: Policy["beforePublishing"],
  ): Promise<void> {
    const { mappings, logs, stateDir, abandonAfterMillis } = this.#daemon.settings;
    const pool = new WorkerPool({ mappings, level: context.ceiling, strict, logs }, 1);
    const source = bytesSource(
      SOURCE,
      bytesOf(body),
      { source: context.source, modifiedAt: context.receivedAt, named: true },
      pool.options,
    );
    const waiting = new Waiting(sink.ledger);
    const policy: Policy = {
      mode: "final",
      pool,
      spoolFolder: stateDir,
      waiting,
      caller: context.caller,
      abandonAfterMillis,
      openSegments: "follow",
      vet: (found, isAll) => checkPosted(this.#daemon, found, isAll),
      beforePublishing,
    };
    await ingest(source, sink, policy, new AbortController().signal).finally(() => waiting.close());
  }
}
