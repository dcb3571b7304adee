/** What the stand-in can run: a description of a Touba program together with everything that will happen to it. */

export type Target = Tool | Graph | Agent;

export interface Tool {
  type: "tool";
  name: string;
  ms: number;
  /** The runtime error code that the handler ends with. */
  error?: string;
  /** The time limit that it ran into, which Touba reports with its error. */
  timeoutMs?: number;
  /** The host cancels the run while the handler works. */
  cancel?: boolean;
  secret?: string;
  memory?: string;
  approval?: Approval;
  /** No manifest binds it, so before generation D it writes no event at all. */
  unbound?: boolean;
}

export interface Graph {
  type: "strategy" | "skill" | "function";
  name: string;
  steps: Step[];
}

export interface Agent {
  type: "agent";
  name: string;
  /** A turn without `use` or `review` is the final answer. */
  turns: Turn[];
  model?: { provider: string; id: string; currency?: string };
  /** How long each attempt at a request may take. */
  timeoutMs?: number;
  /** An agent without a signature writes no interface events. */
  unsigned?: boolean;
}

export interface Turn {
  /** Without a round the host preset the decision, and the capability's result is the agent's. */
  round?: Round;
  use?: Target;
  review?: Approval;
}

export interface Round {
  /** How long each attempt takes. All but the last are retried. */
  attemptsMs: number[];
  /** Settled for the last attempt. Earlier attempts stay reserved. */
  costMicros?: number;
  error?: string;
  /** The provider's answer that comes with the error. */
  httpStatus?: number;
  cancel?: boolean;
  /** The budget of provider calls is spent, so the request is prepared and never attempted. */
  overBudget?: boolean;
}

export interface Approval {
  /** Ends the segment, and resumes in a new one this much later. Ignored inside a parallel group. */
  pauseMs?: number;
  /** The same inside a parallel group, which pauses once all its branches have ended or wait. It is then approved. */
  groupPauseMs?: number;
  rejected?: boolean;
}

export type Step =
  | { do: "call"; target: Target; fallback?: Target }
  | { do: "parallel"; branches: Target[]; maxConcurrency?: number }
  | { do: "loop"; steps: Step[]; times?: number; untilEvents?: number }
  | ({ do: "approve" } & Approval)
  | { do: "ask"; unanswered?: boolean }
  | { do: "bind" | "test" | "stop" | "exceedBudget" };

export interface Program {
  entry: Graph;
  module?: string;
  trigger?: string;
  /** Undoes an effect: the run id is a digest and the entry graph has no span. */
  compensation?: boolean;
  /** A limit on tool calls is in force, so each one is counted. */
  budgeted?: boolean;
  /** `pure_function_detail: "calls"`. */
  quietFunctions?: boolean;
  /** Added to each agent's list of capabilities. */
  paddingBytes?: number;
}

const steps = (items: (Step | Target)[]): Step[] => items.map((item) => ("do" in item ? item : call(item)));
const graph =
  (type: Graph["type"]) =>
  (name: string, ...items: (Step | Target)[]): Graph => ({ type, name, steps: steps(items) });

export const strategy = graph("strategy");
export const skill = graph("skill");
export const pure = graph("function");
export const tool = (name: string, ms = 10, more?: Partial<Tool>): Tool => ({ type: "tool", name, ms, ...more });
export const call = (target: Target, fallback?: Target): Step => ({ do: "call", target, fallback });
export const parallel = (...branches: Target[]): Step => ({ do: "parallel", branches });
export const loop = (times: number, ...items: (Step | Target)[]): Step => ({ do: "loop", times, steps: steps(items) });
export const round = (ms: number, more?: Partial<Round>): Round => ({ attemptsMs: [ms], ...more });

export function agent(name: string, turns: Turn[], more?: Partial<Agent>): Agent {
  return { type: "agent", name, turns, ...more };
}
