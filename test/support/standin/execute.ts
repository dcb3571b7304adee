import { invoke } from "./graphs.js";
import { reportFailure } from "./outcomes.js";
import type { Graph, Program } from "./program.js";
import { Random } from "./random.js";
import { Recorder, Unwind, type Frame } from "./recorder.js";
import { PRIVATE, type Generation, type Segment } from "./segment.js";

export const DEFAULT_START_MS = Date.UTC(2025, 5, 2, 9);

export interface ExecuteOptions {
  /** Decides the ids. */
  seed?: number;
  runId?: string;
  startMs?: number;
  generation?: Generation;
  /** The version of the program. By default each run has one of its own. */
  airDigest?: string;
}

/** Runs a program to its end. It gives one segment, and one more for each pause. */
export function execute(input: Program | Graph, options: ExecuteOptions = {}): Segment[] {
  const program = "entry" in input ? input : { entry: input };
  const { seed = 1, startMs = DEFAULT_START_MS, generation = "D" } = options;
  const random = new Random(seed);
  const digest = program.compensation && `sha256:${random.hex(64)}`;
  const runId = options.runId ?? (digest ? `run:${digest}` : `run-${random.uuid()}`);
  const run = new Recorder(program, { runId, startMs, generation, random, airDigest: options.airDigest });
  if (digest) {
    const effect = `effect:sha256:${random.hex(64)}`;
    run.compensation = { compensation_id: `compensation:${digest}`, compensates_effect_id: effect };
  }

  run.openSegment();
  if (program.trigger) startTrigger(run);
  const frame = run.openFrame(program.entry, {}, program.trigger ? undefined : run.root);
  if (program.compensation) frame.context = undefined;
  let unwind: Unwind | undefined;
  try {
    for (const wakeAt of invoke(run, frame, program.entry)) run.now = wakeAt;
  } catch (thrown) {
    if (!(thrown instanceof Unwind)) throw thrown;
    unwind = thrown;
  }

  if (program.trigger) endTrigger(run, frame, unwind);
  if (unwind?.status === "cancelled") run.emit(undefined, "run_cancelled", unwind.details);
  if (unwind?.status === "failure" && !run.reported.has(unwind.reason)) {
    reportFailure(run, undefined, unwind, { failure_mode: "run", target_ref: run.entryRef });
  }
  run.closeSegment(unwind?.status ?? "success", unwind?.reason ?? "completed", unwind?.cause);
  return run.segments;
}

function startTrigger(run: Recorder): void {
  const refs = { trigger_ref: run.entryRef, target_ref: run.ref(run.program.entry) };
  const source = { source_kind: "webhook" };
  run.emit(undefined, "trigger_event_received", { trigger_ref: run.entryRef, ...source, event_id: PRIVATE });
  run.emit(undefined, "trigger_event_accepted", { ...refs, ...source });
  run.emit(undefined, "trigger_execution_started", { ...refs, run_id: run.runId });
}

function endTrigger(run: Recorder, target: Frame, unwind: Unwind | undefined): void {
  if (unwind?.status === "cancelled" || (unwind?.status === "stopped" && run.resumed)) return;
  const refs = { trigger_ref: run.entryRef, target_ref: target.ref };
  target.span.hidden = false;
  if (unwind?.status === "failure") {
    run.emit(undefined, "trigger_execution_failed", { ...refs, runtime_error_code: unwind.reason }, undefined, PRIVATE);
  } else {
    const resumed = run.resumed && { resumed_from_checkpoint: true };
    run.emit(undefined, "trigger_execution_completed", { ...refs, status: unwind?.status ?? "success", ...resumed });
  }
}
