// The structure of an AIR document, as far as a trace can point into it.
import { mismatch, requireObject, requireText, unsupported } from "../rules/checks.js";
import { AIR_SCHEMA } from "../rules/vocabulary.js";
import { Violation } from "../../violation.js";
import { canonicalDigest } from "../../../canonical-json.js";
import { type JsonObject, objectOrEmpty } from "../../../json.js";

const words = (text: string): Set<unknown> => new Set(text.split(" "));

const VERSIONS = {
  air_schema_version: AIR_SCHEMA,
  air_capability_profile: "touba-air-capabilities-v1",
  air_json_profile: "touba-air-json-canonical-v1",
};
const ROOT_KEYS = words(
  `${Object.keys(VERSIONS).join(" ")} module imports budgets definitions execution_graphs trace_points required_features`,
);
const COLLECTIONS = words("types constants functions tools memories skills agents strategies triggers");
const NODE_KINDS = words(
  "call_function call_tool call_skill call_strategy call_agent parallel_call bind human_approval user_interaction branch loop give stop fallback",
);
const EDGE_ROLES = words("next true false loop_next loop_exit failure fallback expired rejected");

export const isAirKey = (key: string): boolean =>
  ROOT_KEYS.has(key) || COLLECTIONS.has(key) || /^(?:nodes|edges|expressions|arguments|literal_text)$/.test(key);

function onlyKeys(value: JsonObject, allowed: Set<unknown>, path: string): void {
  if (Object.keys(value).some((key) => !allowed.has(key)))
    throw new Violation("MachineExtensionUnknown", `${path}.*`, "is a key that this release does not know");
}

function requireOneOf(value: unknown, allowed: Set<unknown>, path: string): void {
  if (!allowed.has(value)) throw new Violation("MachineEnumUnknown", path, `must be one of ${[...allowed].join(", ")}`);
}

function* objectsAt(list: unknown, path: string): Generator<[JsonObject, string]> {
  if (!Array.isArray(list)) throw mismatch(path, "an array");
  for (const [index, item] of list.entries()) yield [requireObject(item, `${path}[${index}]`), `${path}[${index}]`];
}

function addId(ids: Set<unknown>, { id }: JsonObject, path: string): void {
  if (ids.has(requireText(id, `${path}.id`)))
    throw new Violation("DuplicateAirId", `${path}.id`, "repeats an earlier id");
  ids.add(id);
}

function checkGraph(graph: JsonObject, path: string): void {
  const nodes = new Set<unknown>();
  const requireNodes = (holder: JsonObject, at: string, ...keys: string[]): void => {
    const key = keys.find((each) => !nodes.has(requireText(holder[each], `${at}.${each}`)));
    if (key) throw new Violation("AirReferenceUnresolved", `${at}.${key}`, "names no node of its graph");
  };
  requireText(graph.owner_ref, `${path}.owner_ref`);
  for (const [node, at] of objectsAt(graph.nodes, `${path}.nodes`)) {
    addId(nodes, node, at);
    requireOneOf(node.kind, NODE_KINDS, `${at}.kind`);
  }
  requireNodes(graph, path, "entry_node_id");
  for (const [edge, at] of objectsAt(graph.edges, `${path}.edges`)) {
    requireNodes(edge, at, "from_node_id", "to_node_id");
    requireOneOf(edge.role, EDGE_ROLES, `${at}.role`);
  }
  for (const [failure, at] of objectsAt(graph.failure_paths ?? [], `${path}.failure_paths`))
    requireNodes(failure, at, "trigger_node_id", "target_node_id");
}

/** Throws a `Violation` at the first fault. */
export function checkAir(value: unknown): void {
  const air = requireObject(value, "$");
  for (const [key, version] of Object.entries(VERSIONS))
    if (air[key] !== version) throw unsupported(`$.${key}`, version);
  onlyKeys(air, ROOT_KEYS, "$");
  for (const key of ["id", "name"]) requireText(requireObject(air.module, "$.module")[key], `$.module.${key}`);
  const definitions = requireObject(air.definitions, "$.definitions");
  onlyKeys(definitions, COLLECTIONS, "$.definitions");
  if (!Array.isArray(air.trace_points)) throw mismatch("$.trace_points", "an array");
  const ids = new Set<unknown>();
  for (const [name, items] of Object.entries(definitions)) {
    if (!Array.isArray(items)) throw new Violation("AirCollectionInvalid", `$.definitions.${name}`, "must be an array");
    for (const [item, at] of objectsAt(items, `$.definitions.${name}`)) addId(ids, item, at);
  }
  for (const [graph, at] of objectsAt(air.execution_graphs, "$.execution_graphs")) {
    addId(ids, graph, at);
    checkGraph(graph, at);
  }
}

export interface AirIndex {
  digest: string;
  moduleId: unknown;
  entries: Set<unknown>;
  /** Node ids by graph id. */
  graphs: Map<unknown, Set<unknown>>;
}

const objectsIn = (list: unknown): JsonObject[] => (Array.isArray(list) ? list.map(objectOrEmpty) : []);

/** Takes what it can from an AIR that breaks its contract too. */
export function indexOf(value: unknown): AirIndex {
  const air = objectOrEmpty(value);
  const graphs = objectsIn(air.execution_graphs);
  const definitions = Object.values(objectOrEmpty(air.definitions)).flatMap(objectsIn);
  return {
    digest: `sha256:${canonicalDigest(value)}`,
    moduleId: objectOrEmpty(air.module).id,
    entries: new Set([...definitions.map(({ id }) => id), ...graphs.map((graph) => graph.owner_ref)]),
    graphs: new Map(graphs.map(({ id, nodes }) => [id, new Set(objectsIn(nodes).map((node) => node.id))])),
  };
}
