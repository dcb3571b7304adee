import { execute, loop, strategy, tool } from "../support/standin/index.js";

export const [plain] = execute(strategy("Main", tool("First"), tool("Second")));
export const paused = execute(strategy("Main", tool("Before"), { do: "approve", pauseMs: 5000 }, tool("After")), {
  seed: 2,
});
export const [long] = execute(strategy("Main", loop(600, tool("Step"))), { seed: 3 });

export const idsOf = (spans) => spans.map((span) => span.span_id ?? span.spanId).sort();
export const faultsOf = ({ refusals }) => refusals.map(({ code, path }) => `${code} ${path}`);
