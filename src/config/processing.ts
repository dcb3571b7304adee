// What each destination gets: the keys of `PROCESSING`, and OpenTelemetry's sampler variables.
import type { Processing, Sampling } from "../delivery/processing/settings.js";
import { UsageError } from "../errors.js";
import type { Layers } from "./layers.js";
import { PRESETS } from "./presets.js";
import { parseKeep, parseShare, parseTraceSize } from "./processing-values.js";
import { BACKENDS, PROCESSING } from "./table.js";
import { oneOfAnyCase } from "./values.js";
import type { Given } from "./variables.js";

const SAMPLERS = ["always_on", "always_off", "traceidratio"].flatMap((name) => [name, `parentbased_${name}`]);
const [SAMPLER, SAMPLER_ARG] = ["OTEL_TRACES_SAMPLER", "OTEL_TRACES_SAMPLER_ARG"];

type Key = keyof typeof PROCESSING;

/** Without `keep` where the usual rules apply. */
function samplerOfVariables(layers: Layers): (Omit<Sampling, "keep"> & Partial<Sampling>) | undefined {
  const { variables } = layers;
  const name = layers.firstValid(oneOfAnyCase(SAMPLERS), variables.peek(SAMPLER));
  const followsCaller = name?.startsWith("parentbased_");
  if (name?.endsWith("traceidratio"))
    return { share: layers.firstValid(parseShare, variables.peek(SAMPLER_ARG)) ?? 1, followsCaller };
  variables.passOver({ where: SAMPLER_ARG }, `it applies only to a ${SAMPLER} that takes a ratio`);
  if (!name) return undefined;
  return name.endsWith("always_on") ? { share: 1 } : { share: 0, keep: {}, followsCaller };
}

function samplingOf(
  layers: Layers,
  givenOf: (key: Key) => Given | undefined,
  takesVariables: boolean,
): Sampling | undefined {
  const [sample, keep] = [givenOf("sample"), givenOf("keep")];
  const share = sample ? parseShare(sample.text, sample.where) : 1;
  const rules = parseKeep(keep?.text ?? PROCESSING.keep.default, keep?.where ?? "the default");
  const isFlagged = layers.flag("sample") !== undefined;
  if (takesVariables && isFlagged) layers.variables.passOverAll(/^OTEL_TRACES_SAMPLER/, "--sample overrides it");
  const sampling = { share, keep: rules, ...(takesVariables && !isFlagged && samplerOfVariables(layers)) };
  if (keep?.where === "--keep" && !sample && sampling.share === 1)
    throw new UsageError(`${keep.where}: has no effect without sample, since every run is sent`);
  return sampling.share < 1 ? sampling : undefined;
}

/**
 * Of the config file's destination with this name, or else of `--out` or standard output. The flags are for those, and
 * for `otlp`, which alone takes the variables. Undefined if it gets the spans as they are.
 */
export function processingOf(layers: Layers, name?: string): Processing | undefined {
  const givenOf = (key: Key): Given | undefined =>
    ((name ?? "otlp") === "otlp" ? layers.flag(key) : undefined) ??
    (name === undefined ? undefined : layers.entryInFile(key, PROCESSING[key], "destinations", name));
  const [backend, level] = [givenOf("backend"), givenOf("destination-level")];
  const backendName = backend && oneOfAnyCase(BACKENDS)(backend.text, backend.where);
  const { max_trace_size: usualSize, ...preset } = backendName ? PRESETS[backendName] : {};
  const size =
    givenOf("max-trace-size") ?? (usualSize === undefined ? undefined : { text: usualSize, where: "the preset" });
  if (level?.text === "full" && layers.value("level") !== "full")
    throw new UsageError(`${level.where}: full needs --level full, since only what is read can be sent`);
  const processing: Processing = {
    sampling: samplingOf(layers, givenOf, name === "otlp"),
    maxTraceBytes: size && parseTraceSize(size.text, size.where),
    isSummarised: (level?.text === "summary" && layers.value("level") === "full") || undefined,
    backend: backendName && Object.keys(preset).length ? { name: backendName, preset } : undefined,
  };
  return Object.values(processing).some(Boolean) ? processing : undefined;
}
