/**
 * A stand-in for Touba. It runs a described program and gives the events that Touba would write, together with the
 * spans that they must become. It knows nothing of `src`, so it can judge it.
 */
export { DEFAULT_START_MS, execute, type ExecuteOptions } from "./execute.js";
export { generateRuns, type GenerateOptions } from "./generate.js";
export { agent, call, loop, parallel, pure, round, skill, strategy, tool } from "./program.js";
export type { Agent, Graph, Program, Step, Target, Tool } from "./program.js";
export { Random } from "./random.js";
export { documentOf, PRIVATE } from "./segment.js";
export type { Fields, Generation, Header, Segment, TraceDocument, TraceEvent } from "./segment.js";
