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

/**
 * A destination's key in the config file, or the flag that overrides it. Flags are for `otlp`, and for `--out`, which
 * has no name.
 */
export function processingSetting(layers: Layers, key: Key, name?: string): Given | undefined {
  if (name === undefined) return layers.flag(key);
  const flag = name === "otlp" ? layers.flag(key) : undefined;
  return flag ?? layers.entryInFile(key, PROCESSING[key], "destinations", name);
}

/** What `OTEL_TRACES_SAMPLER` asks for. Only `always_off` sets `keep`, since it must send no run at all. */
function samplerOfVariables(layers: Layers): (Omit<Sampling, "keep"> & Partial<Sampling>) | undefined {
  const { variables } = layers;
  const name = layers.firstValid(oneOfAnyCase(SAMPLERS), variables.peek(SAMPLER));
  const followsCaller = name?.startsWith("parentbased_");
  if (name?.endsWith("traceidratio"))
    return { share: layers.firstValid(parseShare, variables.peek(SAMPLER_ARG)) ?? 1, followsCaller };
  variables.noteUnused({ where: SAMPLER_ARG }, `it applies only to a ${SAMPLER} that takes a ratio`);
  if (!name) return undefined;
  return name.endsWith("always_on") ? { share: 1 } : { share: 0, keep: {}, followsCaller };
}

function samplingOf(layers: Layers, name: string | undefined): Sampling | undefined {
  const [sample, keep] = [processingSetting(layers, "sample", name), processingSetting(layers, "keep", name)];
  const takesVariables = name === "otlp";
  const share = sample ? parseShare(sample.text, sample.where) : 1;
  const rules = parseKeep(keep?.text ?? PROCESSING.keep.default, keep?.where ?? "the default");
  const isFlagged = layers.flag("sample") !== undefined;
  if (takesVariables && isFlagged) layers.variables.noteAllUnused(/^OTEL_TRACES_SAMPLER/, "--sample overrides it");
  const sampling = { share, keep: rules, ...(takesVariables && !isFlagged && samplerOfVariables(layers)) };
  if (keep?.where === "--keep" && !sample && sampling.share === 1)
    throw new UsageError(`${keep.where}: has no effect without sample, since every run is sent`);
  return sampling.share < 1 ? sampling : undefined;
}

/**
 * The processing of the named destination, or else of `--out` or standard output. Undefined if it gets spans as they
 * are.
 */
export function processingOf(layers: Layers, name?: string): Processing | undefined {
  const givenOf = (key: Key): Given | undefined => processingSetting(layers, key, name);
  const [backend, level] = [givenOf("backend"), givenOf("destination-level")];
  const backendName = backend && oneOfAnyCase(BACKENDS)(backend.text, backend.where);
  const { max_trace_size: presetSize, ...preset } = backendName ? PRESETS[backendName] : {};
  const size =
    givenOf("max-trace-size") ?? (presetSize === undefined ? undefined : { text: presetSize, where: "the preset" });
  if (level?.text === "full" && layers.value("level") !== "full")
    throw new UsageError(`${level.where}: full needs --level full, since only what is read can be sent`);
  const processing: Processing = {
    sampling: samplingOf(layers, name),
    maxTraceBytes: size && parseTraceSize(size.text, size.where),
    isSummarised: (level?.text === "summary" && layers.value("level") === "full") || undefined,
    backend: backendName && Object.keys(preset).length ? { name: backendName, preset } : undefined,
  };
  return Object.values(processing).some(Boolean) ? processing : undefined;
}
