/** What the pages call the API's parameters. */
export const LABELS = {
  id: "Run or trace id",
  status: "Status",
  entry: "Workflow",
  agent: "Agent",
  tool: "Tool",
  model: "Model",
  version: "Version",
  failed_call: "Call that failed",
  min_duration: "Slower than",
  max_duration: "Faster than",
  min_cost: "Costlier than",
  max_cost: "Cheaper than",
  currency: "Currency",
  last: "Last",
  since: "From",
  until: "To",
};

export type Parameter = keyof typeof LABELS;

/** The daemon's complaint about a parameter begins with its name. */
export const withLabel = (message: string): string =>
  message.replace(/^\w+(?= must| is longer)/, (name) => (name in LABELS ? `“${LABELS[name as Parameter]}”` : name));
