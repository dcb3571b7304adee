// Each way into the product, reduced to what they have in common: spans, and a verdict for each refused run.
import * as library from "../../src/index.js";
import { Store } from "../../src/store/store.js";
import { startDaemon } from "../api/daemon.js";
import { runCli } from "../support/cli.js";
import { convert } from "../support/conversions.js";
import { Rig } from "../watch/rig.js";

/** Sorted, since only `convert` promises an order. */
const verdictsOf = (refusals) =>
  refusals.map(({ run_id: runId, code, path }) => `${runId ?? "-"} ${code} ${path}`).toSorted();

export const inOrder = (spans) => spans.toSorted((a, b) => (a.traceId + a.spanId < b.traceId + b.spanId ? -1 : 1));

export async function byConvert(path) {
  const { code, spans, stderr } = await convert([path]);
  const refusals = [
    ...stderr.matchAll(/: (?:run (\S+): )?(?:(?:segment|value at byte) \S+: )?([A-Z]\w+)(?: at (\S+))?: /g),
  ];
  const verdicts = verdictsOf(refusals.map(([, runId, code, path = "$"]) => ({ run_id: runId, code, path })));
  return { isValid: code === 0, verdicts, spans: inOrder(spans) };
}

export async function byValidate(path) {
  const { code, stdout } = await runCli(["validate", path, "--json"]);
  const { refusals, spans } = JSON.parse(stdout);
  return { isValid: code === 0, verdicts: verdictsOf(refusals), spanCount: spans };
}

export async function byAudit(path) {
  const { code, stdout } = await runCli(["audit", path, "--json"]);
  const { diagnostics } = JSON.parse(stdout).validationReport;
  return { isValid: code === 0, verdicts: verdictsOf(diagnostics.map((each) => ({ path: "$", ...each }))) };
}

/** The daemon adds a marker span for each refusal, which no other front has. */
export async function byWatch(path) {
  const rig = await Rig.create();
  rig.paths = [path];
  const { code } = await rig.once();
  const store = Store.visit(rig.stateDir);
  const verdicts = verdictsOf(store.quarantine.list(100));
  store.close();
  const spans = rig.backend.spans.filter(({ attributes }) => attributes["touba.span.type"] !== "quarantine");
  return { isValid: code === 0, verdicts, spans: inOrder(spans) };
}

export async function byLibrary(path) {
  const rig = await Rig.create();
  const { valid, refusals } = await library.exportRun(path, { endpoint: rig.backend.url });
  return { isValid: valid, verdicts: verdictsOf(refusals), spans: inOrder(rig.backend.spans) };
}

export async function byLibraryValidate(path) {
  const { valid, refusals, spans } = await library.validate(path);
  return { isValid: valid, verdicts: verdictsOf(refusals), spanCount: spans };
}

/** A request is all or nothing, so a broken run needs a body of its own. */
export async function byPost(bodies) {
  const { post, cli, receiver } = await startDaemon();
  const answers = [];
  for (const body of bodies) answers.push(await post(body));
  await cli.stop();
  return {
    isValid: answers.every(({ status }) => status === 200),
    verdicts: verdictsOf(answers.flatMap(({ body }) => body.error?.diagnostics ?? [])),
    spans: inOrder(receiver.spans),
  };
}
