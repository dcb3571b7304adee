// Headers and client certificates go only to the origin (scheme, host and port) that they were given for. That is the
// endpoint in their own layer; failing that, for a variable, the endpoint in the environment; and failing that, the
// spans' endpoint. Every header counts as a credential, since a key can have any name. A password or a query in a URL
// needs no rule, because no part of one endpoint is ever copied to another.
import type { Protocol } from "../delivery/destination.js";
import { UsageError } from "../errors.js";
import { parseEndpoint } from "./endpoint.js";
import type { Layers } from "./layers.js";
import { candidates, type Header, type OtlpLayer, variableLayer } from "./otlp-layers.js";
import { isTrue } from "./switches.js";
import { DESTINATION } from "./table.js";
import type { Given } from "./variables.js";

type CredentialKey = "header" | "cert-file" | "key-file";

const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;

const isOtherSignal = (kind: OtlpLayer["kind"]): boolean => kind === "metrics" || kind === "logs";

/** The endpoint that credentials are being looked up for. */
export interface Recipient {
  layers: Layers;
  /** The layers of the signal that is sent, and those of the spans, each strongest first. */
  stack: OtlpLayer[];
  spansStack: OtlpLayer[];
  endpoint: Given;
  origin: string;
  /** Undefined when the spans have no endpoint under this destination's name. */
  spansEndpoint: Given | undefined;
}

/** The endpoint that a layer's credentials were given for. Undefined if that can only be the recipient's. */
function intendedEndpoint({ kind, get }: OtlpLayer, { layers, spansEndpoint }: Recipient): Given | undefined {
  if (kind === "flags" || kind === "file") return get("endpoint") ?? spansEndpoint;
  const inEnvironment = get("endpoint") ?? variableLayer(layers, "general").get("endpoint");
  if (isOtherSignal(kind)) return inEnvironment;
  return inEnvironment ?? variableLayer(layers, "traces").get("endpoint") ?? spansEndpoint;
}

function isIntended(intended: Given, layer: OtlpLayer, { layers, stack, spansStack, origin }: Recipient): boolean {
  const isInsecure = (): boolean =>
    isTrue(layers, ...candidates(isOtherSignal(layer.kind) ? stack : spansStack, "insecure"));
  try {
    // gRPC takes the most forms of endpoint, and the protocol has no part in an origin.
    return parseEndpoint(intended, "grpc", isInsecure).origin === origin;
  } catch (error) {
    // An endpoint that is overridden may be unusable. Its origin is then not known to be this one.
    if (error instanceof UsageError) return false;
    throw error;
  }
}

function warnOfWithheld(given: Given, intended: Given, key: CredentialKey, recipient: Recipient): void {
  const { layers, endpoint, origin, stack } = recipient;
  const reason = `it was given for the endpoint of ${intended.where}, and is not sent to ${origin}`;
  layers.variables.noteUnused(given, reason);
  // Metrics or logs that have credentials of their own lack nothing.
  const own = stack.find(({ kind }) => isOtherSignal(kind));
  if (own?.get("endpoint") && own.get(key)) return;
  const { variable } = DESTINATION[key];
  const beside = layers.variables.isStandard(endpoint) ? endpoint.where.replace("ENDPOINT", variable) : `--${key}`;
  const remedy = own ? `OTEL_EXPORTER_OTLP_${own.kind.toUpperCase()}_${variable}` : beside;
  layers.warn("credentials_withheld", `${given.where}: ${reason}. If that needs credentials, give them in ${remedy}`);
}

/** Whether a layer has this credential for the recipient. One that it has for another origin is warned of. */
function offers(layer: OtlpLayer, key: CredentialKey, recipient: Recipient): boolean {
  const given = layer.get(key);
  if (!given) return false;
  const intended = intendedEndpoint(layer, recipient);
  if (!intended || isIntended(intended, layer, recipient)) return true;
  warnOfWithheld(given, intended, key, recipient);
  return false;
}

/** The strongest setting of a credential that may go to the recipient, followed by those that it overrides. */
export function permitted(stack: OtlpLayer[], key: CredentialKey, recipient: Recipient): (Given | undefined)[] {
  const index = stack.findIndex((layer) => offers(layer, key, recipient));
  return index < 0 ? [] : candidates(stack.slice(index), key);
}

function checkedHeader({ name, text, where }: Header, protocol: Protocol): [string, string] {
  if (!(protocol === "grpc" ? /^[\w.-]+$/ : HEADER_NAME).test(name))
    throw new UsageError(`${where}: a header's name holds a character that is not allowed`);
  if (!/^[ -~]*$/.test(text))
    throw new UsageError(`${where}: the value of the header ${name} holds a line break or a character outside ASCII`);
  return [name.toLowerCase(), text];
}

/**
 * Headers are merged by name, but a signal's variable replaces the general one whole. A faulty variable is an error:
 * without its key or tenant, or with those of the next layer, spans could land in another account.
 */
export function headersFor(recipient: Recipient, protocol: Protocol): Record<string, string> {
  const { layers, stack } = recipient;
  const variables = stack.filter(({ kind }) => kind !== "flags" && kind !== "file");
  const variable = layers.first(...permitted(variables, "header", recipient));
  const taken = stack.filter((layer) =>
    variables.includes(layer)
      ? variable && layer.get("header")?.where === variable.where
      : offers(layer, "header", recipient),
  );
  const headers = taken.toReversed().flatMap((layer) => layer.headers());
  return Object.fromEntries(headers.map((header) => checkedHeader(header, protocol)));
}
