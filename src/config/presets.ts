import datadog from "../../mappings/backends/datadog.json" with { type: "json" };
import honeycomb from "../../mappings/backends/honeycomb.json" with { type: "json" };
import jaeger from "../../mappings/backends/jaeger.json" with { type: "json" };
import langfuse from "../../mappings/backends/langfuse.json" with { type: "json" };
import mlflow from "../../mappings/backends/mlflow.json" with { type: "json" };
import phoenix from "../../mappings/backends/phoenix.json" with { type: "json" };
import tempo from "../../mappings/backends/tempo.json" with { type: "json" };
import type { Preset } from "../delivery/processing/settings.js";
import type { BACKENDS } from "./table.js";

export const PRESETS: Record<(typeof BACKENDS)[number], Preset & { max_trace_size?: string }> = {
  mlflow,
  phoenix,
  langfuse,
  datadog,
  tempo,
  jaeger,
  honeycomb,
};
