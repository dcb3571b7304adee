import type { Layers } from "../config/layers.js";
import { flagsOf } from "../config/setting.js";
import * as table from "../config/table.js";
import { AUDITING, type OptionName, RUN_FILTERS } from "./options.js";

const READING = flagsOf(table.READING);
const SENDING = flagsOf({ ...table.DESTINATION, ...table.RESOURCE });
const PROCESSING = flagsOf(table.PROCESSING);
const WATCHING = flagsOf(table.WATCHING);

/** Returns the exit code. */
type Action = (layers: Layers, operands: string[]) => Promise<number>;

export interface Command {
  operands: string;
  summary: string;
  options: OptionName[];
  /** Options that this command alone takes more than once. */
  repeatable?: OptionName[];
  /** For options that mean something of their own here. */
  help?: { [Name in OptionName]?: string };
  examples: string[];
  /** A command loads only what it needs. */
  load(): Promise<{ run: Action }>;
}

export const COMMANDS: Record<string, Command> = {
  watch: {
    operands: "<path...>",
    summary: "Follow journals, trace files and folders, and export their spans",
    options: ["once", ...SENDING, ...PROCESSING, ...READING, ...WATCHING],
    examples: ["watch .touba --endpoint http://localhost:4318", "watch .touba --once --since 24h --out spans.jsonl"],
    load: () => import("./watch.js"),
  },
  convert: {
    operands: "<input...>",
    summary: "Convert files, journals, folders or standard input (-) once",
    options: [
      "out",
      "send",
      "dry-run",
      "explain",
      "parent",
      "tracestate",
      ...SENDING,
      ...PROCESSING,
      ...READING,
      "journal",
    ],
    examples: [
      "convert run.trace.json > spans.jsonl",
      "convert .touba/traces.sqlite --endpoint http://localhost:4318",
      "convert traces/ --dry-run --explain",
    ],
    load: () => import("./convert.js"),
  },
  validate: {
    operands: "<input...>",
    summary: "Check traces against their format's rules",
    options: ["json", ...READING, "journal"],
    examples: ["validate --strict run.trace.json", "validate --json .touba/traces.sqlite"],
    load: () => import("./validate.js"),
  },
  inspect: {
    operands: "<input...>",
    summary: "Show why a run failed and where its time and money went, or list runs",
    options: [
      "run",
      "failed",
      "show-messages",
      "cost",
      "json",
      "max-spans",
      ...flagsOf(RUN_FILTERS),
      "until",
      ...READING,
      "journal",
    ],
    examples: [
      "inspect run.trace.json",
      "inspect .touba --failed --since 24h",
      "inspect .touba --run abea902e --show-messages",
      "inspect .touba --status waiting",
    ],
    load: () => import("./inspect.js"),
  },
  diff: {
    operands: "<input> <input>",
    summary: "Compare two runs by their calls, outcomes and governance events; exit 1 if they differ",
    options: ["run", "json", "level", "mappings", "strict", "threads", "journal"],
    repeatable: ["run"],
    examples: [
      "diff golden.trace.json run.trace.json",
      "diff golden.trace.json .touba --run abea902e",
      "diff .touba --run abea902e --run 4ee54ee9",
    ],
    load: () => import("./diff.js"),
  },
  stats: {
    operands: "[input...]",
    summary: "Sum up runs, errors, latency and cost, from inputs or else from the daemon's store",
    options: ["by", "compare", "json", "until", "run", ...flagsOf(RUN_FILTERS), ...READING, "journal", "state-dir"],
    help: { since: "Only runs that began at this time or later: 24h, 2027-01-31 or an instant" },
    examples: ["stats .touba --by tool --since 7d", "stats --by version", "stats --compare 3f9a c41e --by model"],
    load: () => import("./stats.js"),
  },
  events: {
    operands: "<input...>",
    summary: "List the governance record: approvals, questions, grants, refusals and limits",
    options: ["kind", "run", "until", "format", ...READING, "journal"],
    examples: ["events .touba --since 7d", "events .touba --kind human_approval_decided --format csv > approvals.csv"],
    load: () => import("./events.js"),
  },
  audit: {
    operands: "[trace]",
    summary: "Check a trace or a journal against its AIR, sources and manifests, and for leaks",
    options: [...flagsOf(AUDITING), "json", "run", "mappings"],
    examples: ["audit --trace run.trace.json --air main.air.json --source main.tb", "audit .touba/traces.sqlite"],
    load: () => import("./audit.js"),
  },
  status: {
    operands: "",
    summary: "Say whether the daemon is working, and if not, why",
    options: ["state-dir", "json", "wait", "timeout"],
    examples: [
      "status",
      "status --wait --timeout 5m && touba trace archive --store .touba/traces.sqlite --destination archives/2027-01.sqlite --apply",
    ],
    load: () => import("./status.js"),
  },
  replay: {
    operands: "",
    summary: "Send parked spans or retained runs again, and read quarantined runs again",
    options: [
      "parked",
      "quarantined",
      "resend",
      "missing",
      "destination",
      "run",
      "discard",
      "timeout",
      ...SENDING,
      ...READING,
      ...WATCHING,
    ],
    examples: [
      "replay",
      "replay --quarantined --run run-42 --discard",
      "replay --resend --destination otlp --since 24h",
    ],
    load: () => import("./replay.js"),
  },
  acknowledge: {
    operands: "",
    summary: "Accept the losses that status reports, so that they are a problem no longer",
    options: ["state-dir"],
    examples: ["acknowledge"],
    load: () => import("./acknowledge.js"),
  },
  doctor: {
    operands: "[path...]",
    summary: "Check the sources, the state folder and each destination",
    options: ["json", ...SENDING, ...PROCESSING, ...READING, ...WATCHING],
    examples: ["doctor .touba --endpoint http://localhost:4318"],
    load: () => import("./doctor.js"),
  },
  mcp: {
    operands: "",
    summary: "Serve the daemon's runs and quarantine to a coding agent, over MCP on stdio",
    options: ["state-dir", "mappings"],
    examples: ["mcp", "mcp --state-dir /var/lib/touba-otel"],
    load: () => import("./mcp.js"),
  },
};
