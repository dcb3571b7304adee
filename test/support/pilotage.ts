// Pilotage responses, with the spans that they must become. It knows nothing of `src`.
import { PRIVATE, Random } from "./standin/index.js";

export const outcome = (status = "success") =>
  status === "success" ? { ok: true, status, error: null } : { ok: false, status, error: PRIVATE };

export const step = (id: string, fields = {}) => ({ id, outcome: outcome(), ...fields });

export const decisions = (at: string, ...took: string[]) => ({
  decisions: took.map((label) => ({ at, took: label, because: PRIVATE })),
});

export const response = (steps: object[], { runId = "run_0001", status = "success", level = "full" } = {}) => ({
  run_id: runId,
  outcome: outcome(status),
  trace: { run_id: runId, level, steps },
});

export const asMcpResult = (body: object) => ({
  content: [{ type: "text", text: JSON.stringify(body) }],
  structuredContent: body,
  isError: "error" in body,
});

export const asReply = (body: object, id = 1) => ({ jsonrpc: "2.0", id, result: asMcpResult(body) });

const DEVICES = ["valve.north", "pump.main", "meter.flow", "gate.east"];

/** About `size` steps in each. `tree` is in the notation of `trees.ts`. Every free value is `PRIVATE`. */
export function* generateResponses(seed: number, count: number, size = 12) {
  const random = new Random(seed);
  for (let run = 1; run <= count; run++) {
    const runId = `run_${String(run).padStart(4, "0")}`;
    if (random.chance(0.05)) {
      yield { body: { run_id: runId, outcome: outcome("catalog_drift") }, tree: "invoke_workflow !catalog_drift" };
      continue;
    }
    const steps: object[] = [];
    const lines: string[] = [];
    const values = () => ({ input: { note: PRIVATE }, output: { [PRIVATE]: random.int(0, 99) } });
    const addStep = (callers: string, iterations: string, depth: number) => {
      const name = `s${steps.length}`;
      const id = callers + name + iterations;
      const kind = random.pick(["call", "call", "set", "branch", ...(depth < 4 ? ["loop", "program"] : [])]);
      const add = (label: string, fields: object) => {
        steps.push(step(id, fields));
        lines.push("  ".repeat(depth) + label);
      };
      if (kind === "set") add(`step ${name}`, values());
      else if (kind === "branch") add(`branch ${name}`, decisions(id, random.pick(["then", "else"])));
      else if (kind === "call") {
        const calls = random.pick(DEVICES);
        add(`execute_tool ${calls}`, { calls, ...values(), ...(random.chance(0.5) && { t_ms: random.int(1, 400) }) });
      } else if (kind === "program") {
        add("execute_tool stored.flush", { calls: "stored.flush", ...values() });
        random.list(0, 3, () => addStep(`${id}/`, "", depth + 1));
      } else {
        const passes = random.int(0, 3);
        add(`loop ${name}`, decisions(id, ...Array(passes).fill("continue"), "exit"));
        for (let pass = 1; pass <= passes; pass++) addStep(callers, `${iterations}#${pass}`, depth + 1);
      }
    };
    while (steps.length < size) addStep("", "", 1);
    const fails = random.chance(0.1);
    if (fails) {
      steps.push(step("last", { input: null, outcome: outcome("error") }));
      lines.push("  step last !error");
    }
    const body = { ...response(steps, { runId, status: fails ? "partial" : "success" }), narration: PRIVATE };
    yield { body, tree: [`invoke_workflow${fails ? " !partial" : ""}`, ...lines].join("\n") };
  }
}
