// What the contract suites share: each sink, and one poll from a source into it.
import { onTestFinished } from "vitest";
import { BUILT_IN_MAPPINGS } from "../../src/formats/index.js";
import { ingest } from "../../src/ingest/ingest.js";
import { MemorySink } from "../../src/ingest/memory-sink.js";
import { Waiting } from "../../src/ingest/waiting.js";
import { WorkerPool } from "../../src/ingest/worker-pool.js";
import { protobufRequests } from "../../src/otlp/request.js";
import { StoreSink } from "../../src/store/store-sink.js";
import { Store } from "../../src/store/store.js";
import { tempFolder } from "../support/cli.js";
import { spansFromProtobuf } from "../support/spans.js";

export const READ = { mappings: BUILT_IN_MAPPINGS, level: "summary", strict: false } as const;
export const NEVER = new AbortController().signal;

const spansIn = (block) => spansFromProtobuf(Buffer.concat(protobufRequests({})(block)));

export const optionsOf = (ledger) => ({ ledger, read: READ, abandonAfterMillis: 3_600_000, excluded: [] });

export function openStore(folder = tempFolder()) {
  const store = Store.own(folder);
  onTestFinished(() => store.close());
  return store;
}

/** `held` gives the spans and the refusals' codes that the sink has kept or passed on. */
export function memorySink() {
  const [spans, codes] = [[], []];
  const sink = new MemorySink((converted) => {
    if (converted.kind === "refused") codes.push(converted.refusal.code);
    else for (const { block } of converted.blocks) spans.push(...spansIn(block));
  });
  return { sink, held: () => sink.ready().then(() => ({ spans, codes })) };
}

export function storeSink(expiresAt = Date.now() + 3_600_000) {
  const store = openStore();
  const sink = new StoreSink(store, {
    ready: async () => {},
    expiresAt: () => expiresAt,
    isLive: false,
    observes: () => false,
    onCommit: () => {},
  });
  const held = async () => ({
    spans: store.db
      .all("SELECT id FROM chunks ORDER BY id")
      .flatMap(({ id }) => spansIn(store.chunks.read(id)))
      .filter(({ attributes }) => attributes["touba.span.type"] !== "quarantine"),
    codes: store.quarantine.list(100).map(({ code }) => code),
  });
  return { sink, held };
}

export async function pollInto(sink, source, { signal = NEVER, ...policy } = {}) {
  const waiting = new Waiting(sink.ledger);
  const defaults = { mode: "final", spoolFolder: tempFolder(), abandonAfterMillis: 3_600_000, openSegments: "follow" };
  try {
    return await ingest(source, sink, { ...defaults, pool: new WorkerPool(READ, 1), waiting, ...policy }, signal);
  } finally {
    waiting.close();
  }
}
