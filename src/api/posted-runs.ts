import { hash, randomUUID } from "node:crypto";
import stringify from "fast-json-stable-stringify";
import { traceparentOf } from "../config/trace-context.js";
import type { Daemon } from "../daemon/daemon.js";
import { quarantineKeyOf } from "../daemon/entry.js";
import { expiryOf, steadyNow } from "../daemon/retention.js";
import type { Refusal, Segment } from "../model/items.js";
import { MIB } from "../limits.js";
import type { Level } from "../model/mappings.js";
import { readWholeText } from "../ingest/final-text.js";
import type { Found } from "../ingest/jobs.js";
import { refusalMessage } from "../ingest/messages.js";
import { Publisher } from "../ingest/publisher.js";
import { Readers } from "../ingest/readers.js";
import { refusedOf } from "../ingest/report.js";
import { invalidRequest, RequestError } from "../query/errors.js";
import { allowOnly, type Arguments, choiceOf } from "../query/queries.js";
import type { RunQueries } from "../query/run-queries.js";
import type { RunView } from "../query/run-view.js";
import { bytesOf } from "../sources/bytes.js";
import { PostAnswer, type Options } from "./post-answer.js";

const SOURCE = "POST /v1/runs";
const MAX_RUNS = 1000;
const MAX_DIAGNOSTICS = 20;
const MAX_QUARANTINED = 1000;
const MIN_KEY_MILLIS = 86_400_000;

interface Post {
  body: Buffer;
  query: Arguments;
  idempotencyKey: string | undefined;
  traceparent: string | undefined;
}

/** All that an answer depends on besides the content. It is kept in place of the answer, which may hold unretained spans. */
interface Terms extends Options {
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

/** The inline door. A request is stored whole or not at all, and answered only once it is on disk. */
export class PostedRuns {
  readonly #daemon: Daemon;
  readonly #reader: RunQueries;
  #last: Promise<unknown> = Promise.resolve();

  constructor(daemon: Daemon, reader: RunQueries) {
    this.#daemon = daemon;
    this.#reader = reader;
  }

  /** One at a time, so that two requests with one key cannot both be the first. */
  post(request: Post): Promise<{ runs: RunView[] }> {
    const answer = this.#last.then(() => this.#post(request));
    this.#last = answer.catch(() => undefined);
    return answer;
  }

  async #post({ body, query, idempotencyKey, traceparent }: Post): Promise<{ runs: RunView[] }> {
    const { store, settings, reporter } = this.#daemon;
    allowOnly(query, ["trace_level", "store", "expected_mapping_version"]);
    const level = choiceOf(query, "trace_level", ["none", "summary", "full"]);
    const wish = choiceOf(query, "store", ["true", "false"]);
    // An empty one, as from an unset variable, must not turn the check off.
    const expected = query.expected_mapping_version;
    const key = idempotencyKey ? hash("sha256", idempotencyKey) : undefined;
    const digest = key && digestOf(body);

    const first =
      key &&
      store.db.get<{ digest: string; answer: string }>(
        "SELECT digest, answer FROM idempotency WHERE key = ? AND expires_at > ?",
        key,
        steadyNow(),
      );
    if (first && first.digest !== digest)
      throw new RequestError("idempotency_conflict", "this Idempotency-Key was used with other content");
    if (!first && expected !== undefined && expected !== reporter.mappingVersion) {
      throw new RequestError("mapping_drift", "the mappings have changed; read /v1/mappings, and send again", {
        mapping_version: reporter.mappingVersion,
      });
    }
    const terms: Terms = first
      ? (JSON.parse(first.answer) as Terms)
      : {
          level,
          ceiling: settings.level,
          caller: { link: traceparentOf(traceparent ?? "") },
          source: `${SOURCE} ${randomUUID()}`,
          receivedAt: Date.now(),
        };
    const found: Found[] = [];
    try {
      const { mappings } = settings;
      const readers = new Readers(
        { mappings, level: terms.ceiling, strict: settings.strict && !first },
        1,
        settings.stateDir,
      );
      const origin = { source: terms.source, modifiedAt: terms.receivedAt, named: true };
      for await (const batch of readers.steps(SOURCE, readWholeText(bytesOf(body), origin, readers.options))) {
        for (const each of batch) found.push(each);
        if (found.length > MAX_RUNS) throw new RequestError("too_large", `a request holds at most ${MAX_RUNS} runs`);
      }
      const runs = this.#runsIn(found);
      const answer = new PostAnswer(this.#reader, mappings, terms);
      if (first) for (const each of runs) answer.add(new Publisher(store.progress, mappings), each);
      else
        this.#store(
          runs,
          terms,
          expiryOf(settings.retention, wish && wish === "true"),
          answer,
          key ? [key, digest!] : undefined,
        );
      return { runs: answer.runs() };
    } finally {
      for (const { staged } of found) staged?.close();
    }
  }

  #runsIn(found: Found[]): Found[] {
    const refusals = found
      .flatMap(({ reading }) => (reading.kind === "refused" ? [reading] : []))
      .slice(0, MAX_DIAGNOSTICS);
    if (!refusals.length) return found.filter(({ reading }) => reading.kind === "segment");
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
      for (const refusal of refusals)
        store.quarantine.hold(quarantineKeyOf(`${SOURCE} ${refusal.runId}`, refusal), SOURCE, refusal, Date.now());
      store.quarantine.trim(SOURCE, MAX_QUARANTINED);
    });
    health.counters.quarantined_runs += refusals.length;
    health.log.write("warn", "post_refused", refusalMessage(SOURCE, refusals[0]!), { code: refusals[0]!.code });
  }

  #store(runs: Found[], terms: Terms, expiresAt: number, answer: PostAnswer, key: [string, string] | undefined): void {
    const { store, settings, eviction, intake } = this.#daemon;
    if (eviction.makeRoom() !== "enough")
      throw new RequestError("store_busy", "the store is full of undelivered spans; try again later");
    const keyExpiry = Math.max(expiryOf(settings.retention), expiresAt, Date.now() + MIN_KEY_MILLIS);
    store.db.durably(() =>
      intake.recorder.commitPosted(runs, { caller: terms.caller, expiresAt }, (entry, found, { record, hasNews }) => {
        const run = found.reading as Segment;
        if (key && found === runs[0])
          store.db.run("REPLACE INTO idempotency VALUES (?, ?, ?, ?)", ...key, JSON.stringify(terms), keyExpiry);
        answer.add(entry.publisher, found);
        if (!hasNews && record.finished)
          entry.keepCopy(record, run, entry.publisher.preview(run, record, found.staged, terms.caller), expiresAt);
      }),
    );
  }
}
