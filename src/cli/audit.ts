import { statSync } from "node:fs";
import {
  type JsonFile,
  readJsonFile,
  readSources,
  type Artifacts,
  audit,
  exportOf,
  textOf,
  timelineOf,
  readTraceFile,
} from "../formats/touba/audit/index.js";
import type { Layers } from "../config/layers.js";
import { readSettings } from "../config/settings.js";
import { oneOf } from "../config/values.js";
import { checkOutputFile } from "../config/written-paths.js";
import { ReplacingFile } from "../delivery/replacing-file.js";
import { UsageError } from "../errors.js";
import { rulesOf } from "../mapping/rules.js";
import { isDatabase } from "../formats/touba/journal/index.js";
import { print, tell } from "./terminal.js";

const SUFFIXES = { export: "", "report-out": ".trace-audit-report.json", "timeline-out": ".trace-timeline.json" };

const jsonOf = (value: unknown): string => JSON.stringify(value, null, 2);

/** Undefined for what holds many. A file with no trace is taken as one, so that the contract says what it lacks. */
function soleTraceAt(path: string): JsonFile | undefined {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats?.isDirectory() || (stats?.isFile() && isDatabase(path))) return undefined;
  const { traces, digest, unaudited } = readTraceFile(path);
  if (!traces.length) return readJsonFile(path, "--trace");
  return traces.length > 1 || unaudited ? undefined : { json: traces[0], digest };
}

function artifactsOf(layers: Layers, path: string, sources: string[]): Artifacts {
  const fileAt = (name: string): JsonFile | undefined => {
    const given = layers.flag(name);
    return given && readJsonFile(given.text, given.where);
  };
  const trace = soleTraceAt(path);
  const misplaced = (trace ? ["run"] : ["export", "timeline-out", "audit-manifest"]).find((name) => layers.flag(name));
  if (misplaced)
    throw new UsageError(
      `--${misplaced} needs ${trace ? "a journal or a folder" : "one trace, not a journal or several"}`,
    );
  return {
    trace,
    collection: trace ? undefined : { path, runId: layers.flag("run")?.text },
    air: fileAt("air"),
    sources: readSources(sources),
    manifest: fileAt("manifest"),
    auditManifest: fileAt("audit-manifest"),
  };
}

function checkOutputs(layers: Layers, inputs: string[]): void {
  for (const [name, suffix] of Object.entries(SUFFIXES)) {
    const path = layers.flag(name)?.text;
    if (path === undefined) continue;
    checkOutputFile(path, `--${name}`, inputs);
    if (!path.endsWith(suffix)) throw new UsageError(`--${name}: the name must end in ${suffix}`);
  }
}

function write(path: string, value: unknown): void {
  const file = new ReplacingFile(path);
  try {
    file.write(`${jsonOf(value)}\n`);
    file.commit();
  } finally {
    file.close();
  }
}

export async function run(layers: Layers, operands: string[]): Promise<number> {
  const flag = (name: string): string | undefined => layers.flag(name)?.text;
  const [trace, ...more] = [flag("trace") ?? [], operands].flat();
  if (trace === undefined || more.length)
    throw new UsageError("audit needs one trace, journal or folder, with --trace. See `touba-otel audit --help`");
  const output = oneOf(["text", "json"])(flag("output") ?? (layers.flags.json ? "json" : "text"), "--output");
  const sources = (layers.flags.source as string[] | undefined) ?? [];
  const artifacts = artifactsOf(layers, trace, sources);
  checkOutputs(layers, [
    trace,
    ...sources,
    ...["air", "manifest", "audit-manifest"].flatMap((name) => flag(name) ?? []),
  ]);
  const labels = { retentionClass: flag("retention-class"), redactionPolicy: flag("redaction-policy") };
  const settings = await readSettings(layers);
  const rules = rulesOf(settings.mappings.touba!);
  let result = await audit(artifacts, labels, rules);
  const { collection } = artifacts;
  // A whole run id is the usual case, and needs no reading of the other runs.
  if (collection?.runId !== undefined && !result.validationReport.journal?.segments) {
    const runId = await (await import("./audit-run.js")).runIdNamed(collection.runId, trace, settings);
    result = await audit({ ...artifacts, collection: { ...collection, runId } }, labels, rules);
  }
  const { status } = result.validationReport;
  for (const [name, make] of [
    ["export", exportOf],
    ["timeline-out", timelineOf],
  ] as const) {
    const path = flag(name);
    if (path !== undefined && status === "ok") write(path, make(artifacts, result));
    else if (path !== undefined) tell(`${path} was not written, because the status is ${status}`);
  }
  const reportPath = flag("report-out");
  if (reportPath !== undefined) write(reportPath, result);
  print(output === "json" ? jsonOf(result) : textOf(result));
  return Number(status !== "ok");
}
