export interface Instrument {
  /** As OpenTelemetry names it. */
  name: string;
  unit: string;
  description: string;
  /** A histogram's upper bounds. Without them it is a counter or a gauge. */
  bounds?: number[];
  isGauge?: true;
}

const doubling = (first: number, count: number): number[] =>
  Array.from({ length: count }, (_, step) => first * 2 ** step);

const CALL_BOUNDS = doubling(0.01, 14);

export const AGENT_DURATION: Instrument = {
  name: "gen_ai.invoke_agent.duration",
  unit: "s",
  description: "How long agents and workflows ran",
  bounds: [...doubling(0.1, 13), 900, 3600, 14_400, 86_400],
};

export const TOOL_DURATION: Instrument = {
  name: "gen_ai.execute_tool.duration",
  unit: "s",
  description: "How long tool calls took",
  bounds: CALL_BOUNDS,
};

export const MODEL_DURATION: Instrument = {
  name: "gen_ai.client.inference.duration",
  unit: "s",
  description: "How long model requests took, retries included",
  bounds: CALL_BOUNDS,
};

/** This name is that of v1.41 of the conventions, which existing dashboards read. */
export const OLD_MODEL_DURATION: Instrument = { ...MODEL_DURATION, name: "gen_ai.client.operation.duration" };

export const COST: Instrument = {
  name: "touba.cost",
  unit: "{currency}",
  description: "The settled cost of model requests, in whole units of the currency",
};

export const REFUSALS: Instrument = {
  name: "touba.refusals",
  unit: "{refusal}",
  description: "What Touba refused: runs, calls, capabilities, secrets and memory",
};

export const APPROVAL_WAIT: Instrument = {
  name: "touba.approval.wait.duration",
  unit: "s",
  description: "How long paused runs waited to be resumed",
  bounds: [1, 5, 15, 60, 300, 900, 3600, 14_400, 86_400, 259_200, 604_800],
};

export const RUNS: Instrument = {
  name: "touba.runs",
  unit: "{run}",
  description: "Runs that ended, by outcome. A pause is no end",
};

export const APPROVALS: Instrument = {
  name: "touba.approvals",
  unit: "{approval}",
  description: "Approvals that were decided, by decision",
};

/** The instruments that are fed from spans. */
export const SPAN_INSTRUMENTS = [
  AGENT_DURATION,
  TOOL_DURATION,
  MODEL_DURATION,
  OLD_MODEL_DURATION,
  COST,
  REFUSALS,
  APPROVAL_WAIT,
  RUNS,
  APPROVALS,
];

/** This gauge is sent only in the last push. Nothing scrapes a Job, so this is all that an alert can know of its health. */
export const EXIT_PROBLEMS: Instrument = {
  name: "touba_otel.exit.problems",
  unit: "{problem}",
  description: "What kept spans from their destination when the daemon ended",
  isGauge: true,
};

export type Labels = Record<string, string>;

export interface MeasurementSink {
  record(instrument: Instrument, value: number, labels: Labels): void;
}
