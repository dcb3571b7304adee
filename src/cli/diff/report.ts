import type { Difference, Place } from "../../analysis/diff/differences.js";
import type { Facts, Step } from "../../analysis/diff/steps.js";
import { counted, printable } from "../../text.js";
import type { Screen, Style } from "../inspect/screen.js";

const MAX_DIFFERENCES = 100;
/** Of the calls around a difference, and of those inside a call that only one run made. */
const MAX_PATH = 8;
const MAX_INNER = 8;

export interface Compared {
  input: string;
  trace_id: string;
  run_id: string | null;
  /** `--run` chose it. */
  isNamed: boolean;
}

/** Outermost first. */
function pathOf(place: Place | undefined): string[] {
  const path: string[] = [];
  for (; place && path.length < MAX_PATH; place = place.around) path.unshift(place.name);
  return place ? ["…", ...path] : path;
}

/** Depth first, and one more than are shown, if there are more. */
function innerCalls({ steps }: Step, depth: number = 1, found: [Step, number][] = []): [Step, number][] {
  for (const step of steps) {
    if (found.length > MAX_INNER) break;
    if (step.kind === "call" && found.push([step, depth])) innerCalls(step, depth + 1, found);
  }
  return found;
}

/** Beside `other`, only the facts that differ. A call's name tells enough of its ref, unless the names are equal. */
function stepText({ kind, name, facts, line }: Step, other?: Facts): string {
  const keys = other
    ? Object.keys({ ...facts, ...other }).filter((key) => facts[key] !== other[key])
    : Object.keys(facts).filter((key) => kind === "event" || key !== "ref");
  const texts = keys.map((key) => `${key}=${facts[key] ?? "(none)"}`);
  return [kind === "event" ? `◆ ${name}` : name, ...texts, ...(line === undefined ? [] : [`(line ${line})`])].join(
    "  ",
  );
}

function sideLines(mark: string, step: Step | undefined, other: Step | undefined): string[] {
  if (!step) return [];
  const inner = other ? [] : innerCalls(step);
  const texts = inner.map(([call, depth], nth) => (nth < MAX_INNER ? "  ".repeat(depth) + stepText(call) : "  …"));
  return [stepText(step, other?.facts), ...texts].map((text) => `${mark} ${text}`);
}

/** Lines are not cut to the screen, since a log of CI has no width and the end of a line may be the difference. */
export function diffText(a: Compared, b: Compared, differences: Difference[], screen: Screen): string {
  if (!differences.length) return "The runs are alike.";
  const styled = (style: Style, texts: string[]): string[] => texts.map((text) => screen.styled(text, style));
  const title = (mark: string, { input, run_id: runId, trace_id: traceId }: Compared): string =>
    `${mark} ${input}  ${runId ?? traceId}`;
  const lines = differences.slice(0, MAX_DIFFERENCES).flatMap(({ place, a: inA, b: inB }, nth) => {
    const heading = place ? `in ${pathOf(place).join(" › ")}` : "the run";
    return [
      ...(nth && place === differences[nth - 1]!.place ? [] : ["", ...styled("cyan", [heading])]),
      ...styled("red", sideLines("-", inA, inB)),
      ...styled("green", sideLines("+", inB, inA)),
    ];
  });
  const more = differences.length > MAX_DIFFERENCES ? `; --json gives those after the first ${MAX_DIFFERENCES}` : "";
  const titles = styled("bold", [title("---", a), title("+++", b)]);
  return [...titles, ...lines, "", counted(differences.length, "difference") + more].join("\n");
}

export function diffJson(a: Compared, b: Compared, differences: Difference[]): string {
  const runOf = ({ input, trace_id, run_id }: Compared): object => ({ input, trace_id, run_id });
  const stepOf = (step: Step | undefined): object | null =>
    step ? { kind: step.kind, name: step.name, facts: step.facts, line: step.line ?? null } : null;
  const rows = differences.map((each) => ({ path: pathOf(each.place), a: stepOf(each.a), b: stepOf(each.b) }));
  return printable(JSON.stringify({ alike: !rows.length, a: runOf(a), b: runOf(b), differences: rows }));
}
