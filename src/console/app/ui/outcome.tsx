import type { VNode } from "preact";
import type { WholeRun } from "../../../query/answers.js";
import { inWords } from "../format.js";
import { Badge, type Tone } from "./parts.js";

type Ended = Pick<WholeRun, "outcome" | "reason">;

const STATES = new Map<string, [Tone, string]>([
  ["success", ["good", "Succeeded"]],
  ["failure", ["bad", "Failed"]],
  ["running", ["info", "Running"]],
  ["waiting", ["warn", "Waiting"]],
]);
const AWAITED = new Map<string | null, string>([
  ["human_approval_pending", "approval"],
  ["user_input_pending", "an answer"],
]);

export const awaitedIn = (reason: string | null): string => AWAITED.get(reason) ?? "a resume";

export function OutcomeBadge({ run: { outcome }, isWaiting }: { run: Ended; isWaiting: boolean }): VNode {
  const [tone, words] = STATES.get(isWaiting ? "waiting" : outcome.status) ?? ["plain", inWords(outcome.status)];
  return <Badge tone={outcome.ok ? tone : "bad"}>{words}</Badge>;
}

/** Why a run ended, unless that goes without saying. An error keeps its code, by which it can be looked up. */
export function reasonText({ outcome: { error, status }, reason }: Ended): string | undefined {
  if (error) return error === status ? undefined : error;
  if (AWAITED.has(reason)) return `For ${awaitedIn(reason)}`;
  return reason && status !== "success" && reason !== status ? inWords(reason) : undefined;
}
