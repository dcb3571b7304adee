import type { Group } from "../config/setting.js";
import { DESTINATION, PROCESSING, SETTINGS } from "../config/table.js";

/** The flags that say what one command is to do. They are no settings: no variable or key stands for them. */
const ARGUMENTS = {
  journal: { value: "FILE", help: "The journal that trace references point into" },
  send: { help: "Send to the destination in the environment or the config file" },
  "dry-run": { help: "Give only the summary" },
  explain: { help: "With --dry-run, list every key that would leave, and every field that is withheld" },
  parent: { value: "TRACEPARENT", help: "Put the runs into this caller's trace" },
  tracestate: { value: "TEXT", help: "With --parent, the caller's tracestate" },

  once: { help: "Deliver what is there now, then exit" },
  json: { help: "Report as JSON" },
  wait: { help: "Return once all that is in the sources now has been delivered" },
  timeout: { value: "TIME", help: "Stop waiting after this, and exit 1" },
  parked: { help: "Only the parked spans" },
  quarantined: { help: "Only the quarantined runs" },
  resend: { help: "Send one destination the retained runs that ended since --since, a second time" },
  missing: { help: "With --resend, only what went to an earlier URL of that destination" },
  destination: { value: "NAME", help: "Only this destination" },
  run: { value: "ID", help: "Only this run: its run id, a trace id, or any part that fits no other" },
  discard: { help: "Drop them for good" },

  failed: { help: "Only the runs that failed" },
  "show-messages": { help: "Also show Touba's own error texts, which may hold private data" },
  cost: { help: "Also sum the cost by agent and currency" },
  "max-spans": { value: "N", help: "Spans in a waterfall, and as many more with errors or approvals (default 200)" },

  by: { value: "WHAT", help: "entry (default), agent, tool, model or version" },
  compare: { value: "A B", help: "Set two versions side by side, each given by the start of its digest" },

  kind: { value: "KIND", type: "paths", help: "Only events of this kind; repeat it, or use commas" },
  until: { value: "WHEN", help: "Only what began before this, written like --since" },
  format: { value: "FORMAT", help: "table (default), jsonl or csv" },
} satisfies Group;

/** The filters of a search, beside `since` and `until`. Names match in any letter case. */
export const RUN_FILTERS = {
  status: { value: "WORD", help: "Only runs that are: error, waiting, running, success, or any status or reason" },
  entry: { value: "NAME", help: "Only runs of this entry point" },
  agent: { value: "NAME", help: "Only runs in which this agent took part" },
  tool: { value: "NAME", help: "Only runs that used this tool" },
  model: { value: "NAME", help: "Only runs that asked this model" },
  version: { value: "DIGEST", help: "Only runs whose AIR digest starts with this" },
  "failed-call": { value: "NAME", help: "Only runs in which a call of this agent, tool or model failed" },
  "min-cost": { value: "AMOUNT", help: "Only runs that cost at least this, such as 0.05" },
  "max-cost": { value: "AMOUNT", help: "Only runs that cost at most this" },
  currency: { value: "CODE", help: "Only runs with a cost in this currency, which the two bounds are then in" },
  "min-duration": { value: "TIME", help: "Only runs that took at least this, without their waits" },
  "max-duration": { value: "TIME", help: "Only runs that took at most this" },
} satisfies Group;

export const AUDITING = {
  trace: { value: "FILE", help: "A bare trace document, or a journal" },
  air: { value: "FILE", help: "The AIR that was run" },
  source: { value: "FILE", type: "paths", help: "A .tb source; give each of the program's" },
  manifest: { value: "FILE", help: "The runtime manifest" },
  "audit-manifest": { value: "FILE", help: "An earlier audit manifest, whose digests the files must match" },
  "retention-class": {
    value: "NAME",
    help: "local_debug (default), project_audit, security_review or regulated_export",
  },
  "redaction-policy": { value: "NAME", help: "A label for the manifest; every rule always applies" },
  export: { value: "FILE", help: "If the status is ok, write the report with all the artifacts" },
  "report-out": { value: "FILE", help: "Write the report, to a name that ends in .trace-audit-report.json" },
  "timeline-out": { value: "FILE", help: "If the status is ok, write a timeline to *.trace-timeline.json" },
  output: { value: "FORMAT", help: "text (default) or json" },
} satisfies Group;

export const OPTIONS = { ...SETTINGS, ...DESTINATION, ...PROCESSING, ...ARGUMENTS, ...RUN_FILTERS, ...AUDITING };
export type OptionName = keyof typeof OPTIONS;
