import { DEFAULT_START_MS, execute } from "./execute.js";
import { call, loop, pure, strategy } from "./program.js";
import type { Agent, Approval, Graph, Program, Round, Step, Target, Tool, Turn } from "./program.js";
import { Random } from "./random.js";
import type { Generation, Segment } from "./segment.js";

export interface GenerateOptions {
  /** When the first run starts. Each of the others starts a second after the one before it ended. */
  startMs?: number;
  runId?: string | ((index: number) => string);
  generation?: Generation;
  /** Errors, stops and cancellations. On by default. */
  failures?: boolean;
  /** Approvals that end a segment. On by default; without them each run is one segment. */
  pauses?: boolean;
  /** Failures in nested groups, pauses inside groups, requests that are never sent, and very many approvals. */
  hardCases?: boolean;
  /** `mixed` has everything. The others are workloads for the benchmark. */
  shape?: "mixed" | "short" | "long" | "agents" | "loops" | "large";
  /** The least number of events in a `long` run, which never fails or pauses. */
  events?: number;
  /** The size of the largest events of a `large` run. */
  eventBytes?: number;
}

/** The segments of `count` random runs. The same seed and options give the same bytes. */
export function* generateRuns(seed: number, count: number, options: GenerateOptions = {}): Generator<Segment> {
  const random = new Random(seed);
  const { runId, generation } = options;
  const programs = new Programs(random, options);
  let startMs = options.startMs ?? DEFAULT_START_MS;
  for (let index = 0; index < count; index++) {
    const segments = execute(programs.next(), {
      // Distinct for every run of one call, which random seeds would not be over a million runs.
      seed: Math.imul(seed, 0x9e3779b1) + index,
      runId: typeof runId === "function" ? runId(index) : runId,
      startMs,
      generation,
    });
    startMs = (Date.parse(segments.at(-1)!.events.at(-1)!.observed_at ?? "") || startMs) + 1000;
    yield* segments;
  }
}

const NAMES = {
  tool: ["LookupOrder", "SearchDocs", "SendEmail", "ChargeCard", "FetchInvoice", "UpdateTicket"],
  skill: ["Summarise", "Classify", "DraftReply"],
  strategy: ["Escalate", "Reconcile", "Onboard"],
  function: ["Normalise", "Total"],
  agent: ["Triage", "Researcher", "Reviewer"],
};
const MODELS = [
  { provider: "openai.responses", id: "gpt-4.1-mini" },
  { provider: "anthropic.messages", id: "claude-sonnet-4-5" },
  { provider: "mistral.chat", id: "mistral-large-latest", currency: "EUR" },
  undefined,
];
const TOOL_ERRORS = ["ToolHandlerFailed", "ToolHandlerTimeout", "ToolOutputSchemaViolation"];

/** `groups` counts the parallel groups around. */
interface Where {
  depth: number;
  groups: number;
}

class Programs {
  readonly #random: Random;
  readonly #options: GenerateOptions;
  readonly #failures: boolean;
  readonly #pauses: boolean;
  readonly #maxDepth: number;

  constructor(random: Random, options: GenerateOptions) {
    this.#random = random;
    this.#options = options;
    this.#failures = options.shape !== "long" && (options.failures ?? true);
    this.#pauses = options.shape !== "long" && (options.pauses ?? true);
    this.#maxDepth = (options.shape ?? "mixed") === "mixed" ? 4 : 2;
  }

  next(): Program {
    const random = this.#random;
    const top = { depth: 1, groups: 0 };
    const { shape = "mixed", events = 100_000, eventBytes = 64 * 1024, generation = "D" } = this.#options;
    const main = (...items: (Step | Target)[]) => ({ entry: strategy("HandleRequest", ...items) });
    switch (shape) {
      case "short":
        return main(...random.list(1, 2, () => this.#tool(top)));
      case "long":
        return main({ do: "loop", untilEvents: events, steps: random.list(12, 12, () => this.#step(top)) });
      case "agents":
        return main(...random.list(2, 4, () => this.#agent(top, 6)));
      case "loops":
        return main(loop(random.int(20, 80), { do: "bind" }, { do: "test" }, this.#function(1)), this.#tool(top));
      case "large": {
        const agents = random.list(2, 4, () => this.#agent(top, 2, 1));
        return { ...main(...agents), paddingBytes: eventBytes };
      }
      case "mixed": {
        if (generation === "D" && random.chance(0.03)) return { ...main(this.#tool(top)), compensation: true };
        const trigger = random.chance(0.15) ? "OnTicket" : undefined;
        const type = trigger || random.chance(0.8) ? "strategy" : "skill";
        return {
          entry: { type, name: "HandleRequest", steps: random.list(1, 4, () => this.#step(top)) },
          trigger,
          budgeted: random.chance(0.3),
          quietFunctions: generation !== "A" && random.chance(0.3),
        };
      }
    }
  }

  /** The depth is part of a name, so that nothing seems to call itself. */
  #name(type: keyof typeof NAMES, depth: number): string {
    return this.#random.pick(NAMES[type]) + (depth > 1 && type !== "tool" ? depth : "");
  }

  /** Draws nothing unless hard cases are wanted, which leaves the other runs of a seed as they are. */
  #hardCase(probability: number): boolean {
    return this.#options.hardCases === true && this.#random.chance(probability);
  }

  #mishap(where: Where, probability: number): boolean {
    return this.#failures && (where.groups < 2 || this.#options.hardCases === true) && this.#random.chance(probability);
  }

  #step(where: Where): Step {
    const random = this.#random;
    if (this.#hardCase(0.02)) return loop(random.int(30, 120), { do: "approve" });
    if (where.groups > 0 && this.#hardCase(0.15)) return { do: "approve", ...this.#approval(where) };
    const roll = where.groups > 0 && this.#hardCase(0.25) ? 30 : random.int(0, 99);
    if (roll < 8) return { do: random.pick(["bind", "test"] as const) };
    if (roll < 14) return call(this.#function(where.depth));
    if (roll < 20) return { do: "approve", ...this.#approval(where) };
    if (roll < 23) return { do: "ask", unanswered: where.groups === 0 && this.#mishap(where, 0.2) };
    if (roll < 26) return loop(2, this.#tool(where));
    if (roll < 38 && where.depth < this.#maxDepth) {
      const inside = { depth: where.depth, groups: where.groups + 1 };
      const branches = random.list(2, 3, () => this.#target(inside));
      return { do: "parallel", branches, maxConcurrency: random.int(1, 4) };
    }
    if (this.#mishap(where, 0.02)) return { do: random.pick(["stop", "exceedBudget"] as const) };
    if (this.#mishap(where, 0.1)) {
      return call({ ...this.#tool(where), error: random.pick(TOOL_ERRORS) }, this.#target(where));
    }
    return call(this.#target(where), random.chance(0.3) ? this.#target(where) : undefined);
  }

  #target(where: Where): Target {
    const random = this.#random;
    if (where.depth >= this.#maxDepth || random.chance(0.45)) return this.#tool(where);
    if (random.chance(0.45)) return this.#agent(where, 2);
    const type = random.pick(["skill", "strategy"] as const);
    const steps = random.list(1, 3, () => this.#step({ ...where, depth: where.depth + 1 }));
    return { type, name: this.#name(type, where.depth), steps };
  }

  #function(depth: number): Graph {
    const inner = this.#random.chance(0.3) ? [pure("Round", { do: "test" })] : [];
    return pure(this.#name("function", depth), { do: "bind" }, ...inner);
  }

  #tool(where: Where): Tool {
    const random = this.#random;
    return {
      type: "tool",
      name: this.#name("tool", where.depth),
      ms: random.int(1, 400),
      error: this.#mishap(where, 0.05) ? random.pick(TOOL_ERRORS) : undefined,
      cancel: this.#mishap(where, 0.006),
      secret: random.chance(0.15) ? "CRM_ACCESS" : undefined,
      memory: random.chance(0.15) ? "Customers" : undefined,
      approval: random.chance(0.03) || this.#hardCase(0.1) ? this.#approval(where) : undefined,
      // A branch's target has no call events, so without a binding it would leave no trace at all.
      unbound: where.groups === 0 && random.chance(0.15),
    };
  }

  #agent(where: Where, mostTurns: number, leastTurns = 0): Agent {
    const random = this.#random;
    const inside = { ...where, depth: where.depth + 1 };
    const priced = random.chance(0.6);
    const turn = (): Turn =>
      leastTurns === 0 && random.chance(0.08)
        ? { round: this.#round(where, priced), review: this.#approval(where) }
        : { round: this.#round(where, priced), use: this.#target(inside) };
    const turns = random.chance(0.15)
      ? [{ use: this.#target(inside) }]
      : [...random.list(leastTurns, mostTurns, turn), { round: this.#round(where, priced) }];
    const name = this.#name("agent", where.depth);
    return { type: "agent", name, turns, model: random.pick(MODELS), unsigned: random.chance(0.25) };
  }

  #round(where: Where, priced: boolean): Round {
    const random = this.#random;
    return {
      attemptsMs: random.list(1, random.chance(0.2) ? 3 : 1, () => random.int(200, 3000)),
      costMicros: priced ? random.int(100, 40_000) : undefined,
      error: this.#mishap(where, 0.03) ? "AgentDecisionProviderUnavailable" : undefined,
      cancel: this.#mishap(where, 0.006),
      httpStatus: this.#hardCase(0.7) ? 503 : undefined,
      overBudget: this.#failures && this.#hardCase(0.02),
    };
  }

  #approval(where: Where): Approval {
    const pauseMs = this.#pauses && this.#random.chance(0.7) ? this.#random.int(1000, 600_000) : undefined;
    // Before generation D a tool writes nothing when it ends, so nothing would show the end of a replayed branch.
    const groupPauseMs = (this.#options.generation ?? "D") === "D" && this.#hardCase(0.8) ? pauseMs : undefined;
    return { pauseMs, groupPauseMs, rejected: this.#mishap(where, 0.1) };
  }
}
