// What the `audit` command may use.
export { type JsonFile, readJsonFile, readSources } from "./artifacts.js";
export { type Artifacts, audit } from "./audit.js";
export { exportOf, textOf, timelineOf } from "./outputs.js";
export { readTraceFile } from "./trace-file.js";
