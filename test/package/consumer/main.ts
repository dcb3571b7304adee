// A user's program. It is type-checked and run against the installed package.
import { convert, exportRun, type Span, validate, watch } from "touba-otel";

const [journal, endpoint] = process.argv.slice(2);

const { valid } = await validate(journal);
const spans: Span[] = (await convert(journal)).spans;
const exported: number = (await exportRun(journal, { endpoint })).spans;
const watcher = await watch(journal, { endpoint, stateDir: "library-state" });
const watched: number = (await watcher.stop()).destinations[0].sent_spans;
// @ts-expect-error: this fails to fail if the types have decayed to `any`.
const refused = await convert(journal, { level: "everything" }).catch(() => true);

console.log(JSON.stringify({ valid, converted: spans.length, exported, watched, refused }));
