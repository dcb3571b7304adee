import Database from "better-sqlite3";
import { join } from "node:path";
import { expect, test } from "vitest";
import { until } from "../support/cli.js";
import { execute, skill, strategy, tool } from "../support/standin/index.js";
import { begin, order, Rig, runs, spanCount, upTo } from "../watch/rig.js";
import { converted, idsOf, runIdThat } from "./support.js";

const FLAGS = ["--sample", "0.5", "--backend", "mlflow"];
const BACKLOG = runs(1200);
const spansOf = ({ header }, spans) => spans.filter((span) => span.attributes["touba.run.id"] === header.run.run_id);

function storedSpans(rig) {
  const db = new Database(join(rig.stateDir, "state.sqlite"), { readonly: true });
  const count = db.prepare("SELECT total(span_count) FROM chunks").pluck().get();
  db.close();
  return count;
}

/** What comes of `run` in the next few requests, once its end is stored behind the backlog. The rest comes after a kill. */
async function sentEarly(rig, run, writeEnd) {
  let release;
  const held = new Promise((resolve) => (release = resolve));
  const first = rig.backend.requests.length;
  rig.backend.answer = ({ index }) => [held, undefined, undefined, undefined, "hang"][index - first];
  const daemon = await rig.watch(FLAGS, { env: { OTEL_EXPORTER_OTLP_TIMEOUT: "60000" } });
  await until(() => storedSpans(rig) >= spanCount(BACKLOG));
  writeEnd();
  await until(() => storedSpans(rig) === spanCount([...BACKLOG, run]));
  release();
  await until(() => rig.backend.requests.length === first + 5);
  await daemon.stop("SIGKILL");
  const early = rig.backend.spans;
  rig.backend.answer = undefined;
  expect((await rig.once(FLAGS)).code).toBe(0);
  expect(rig.backend.spans.length).toBeGreaterThan(early.length + 1000);
  expect(idsOf(rig.backend.spans)).toEqual(idsOf(await converted(rig.path, ...FLAGS)));
  return spansOf(run, early);
}

test("a new run goes ahead of a backlog that is sampled, and a kill then loses and doubles nothing", async () => {
  const rig = await Rig.create();
  const [journal, run] = [rig.journal(BACKLOG), order({ runId: runIdThat(true) })];
  expect(await sentEarly(rig, run, () => journal.write([run]))).toHaveLength(5);
});

test("a run whose approval lies in the backlog is not judged by its end alone", async () => {
  const rig = await Rig.create();
  const program = strategy("Order", skill("Check", { do: "approve" }), tool("Charge"));
  const [run] = execute(program, { runId: runIdThat(false), startMs: Date.now() });
  const journal = rig.journal(BACKLOG);
  rig.backend.answer = () => ({ status: 503 });
  const daemon = await rig.watch([...FLAGS, "--drain-timeout", "0s"]);
  await until(() => storedSpans(rig) === spanCount(BACKLOG));
  begin(journal, run, upTo(run, "Charge"));
  await until(() => storedSpans(rig) > spanCount(BACKLOG));
  await daemon.stop();
  expect(await sentEarly(rig, run, () => journal.append(run.id, run.events.slice(upTo(run, "Charge"))))).toEqual([]);
  expect(spansOf(run, rig.backend.spans)).toHaveLength(3);
});
