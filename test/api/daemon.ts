import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv2020 } from "ajv/dist/2020.js";
import { expect } from "vitest";
import { runCli, startCli, startReceiver, tempFolder, until } from "../support/cli.js";
import type { Receiver } from "../support/receiver.js";
import { agent, documentOf, execute, pure, round, strategy, tool } from "../support/standin/index.js";
import type { ExecuteOptions, Graph, Program } from "../support/standin/index.js";

export const TOKEN = "test-token-4f1c9a7e2b";
export const OPENAPI = JSON.parse(readFileSync(new URL("../../schemas/openapi.json", import.meta.url), "utf8"));

const ajv = new Ajv2020({ allowUnionTypes: true, strictRequired: false }).addVocabulary(Object.keys(OPENAPI));
ajv.addSchema(OPENAPI, "api");

/** Fails unless the OpenAPI file describes this answer, and the parameters of a request that succeeded. */
function expectDescribed(method: string, url: URL, status: number, body: unknown): void {
  const path = url.pathname.endsWith("/story")
    ? "/v1/runs/{id}/story"
    : url.pathname.replace(/^\/v1\/runs\/.*/, "/v1/runs/{trace_id}");
  const operation = OPENAPI.paths[path]?.[method];
  if (!operation) return expect([401, 404, 405]).toContain(status);
  expect(Object.keys(operation.responses)).toContain(String(status));
  const place =
    operation.responses[status].$ref ??
    `#/paths/${encodeURIComponent(path.replaceAll("/", "~1"))}/${method}/responses/${status}`;
  const validate = ajv.getSchema(`api${place}/content/application~1json/schema`)!;
  expect(validate(body) || validate.errors).toBe(true);
  for (const name of status === 200 ? url.searchParams.keys() : [])
    expect(operation.parameters.map((each) => each.name ?? each.$ref.split("/").at(-1))).toContain(name);
}

interface DaemonOptions {
  /** Holds `sources` and `state`. Give an earlier daemon's to restart it. */
  folder?: string;
  receiver?: Receiver;
  env?: Record<string, string>;
}

/** A real daemon, and a client that holds each answer to the OpenAPI file. */
export async function startDaemon(args: string[] = [], options: DaemonOptions = {}) {
  const { folder = tempFolder(), receiver = await startReceiver(), env = { TOUBA_OTEL_TOKEN: TOKEN } } = options;
  const [sources, stateDir] = [join(folder, "sources"), join(folder, "state")];
  const own = ["--state-dir", stateDir, "--listen", "127.0.0.1:0", "--endpoint", receiver.url];
  const cli = startCli(["watch", sources, ...own, ...args], { env });
  const url = await until(() => /API at (http:\/\/[\d.:]+)/.exec(cli.stderr)?.[1]);
  const ask = async (path: string, init: RequestInit = {}) => {
    const target = new URL(`${url}/v1/${path}`);
    const response = await fetch(target, { ...init, headers: { authorization: `Bearer ${TOKEN}`, ...init.headers } });
    const text = await response.text();
    const { status, headers } = response;
    const body = JSON.parse(text);
    expectDescribed(init.method?.toLowerCase() ?? "get", target, status, body);
    return { status, headers, text, body, kind: body.error?.kind };
  };
  const post = (body: unknown, query = "", headers: Record<string, string> = {}) =>
    ask(`runs?${query}`, { method: "POST", headers, body: typeof body === "string" ? body : JSON.stringify(body) });
  const status = async (...more: string[]) =>
    JSON.parse((await runCli(["status", "--state-dir", stateDir, "--json", ...more], { env })).stdout);
  return {
    cli,
    url,
    folder,
    stateDir,
    sources,
    journal: join(sources, "traces.sqlite"),
    receiver,
    ask,
    post,
    status,
    /** Posts one run, and returns it as answered. */
    posted: async (body: unknown, query = "") => (await post(body, query)).body.runs[0],
    /** Until all that is in the sources and the queue has been delivered. */
    settled: () => status("--wait"),
    async reload() {
      const count = () => cli.stderr.match(/reloaded the mappings|cannot reload/g)?.length ?? 0;
      const before = count();
      process.kill(cli.pid, "SIGHUP");
      await until(() => count() > before);
    },
    /** Every page of a run or a search. */
    async pages(path: string) {
      const bodies = [];
      for (let cursor = ""; cursor !== null;) {
        const { body } = await ask(`${path}&cursor=${cursor}`);
        bodies.push(body);
        cursor = (body.trace ?? body).next_cursor;
      }
      return bodies;
    },
  };
}

const TICKET = strategy(
  "AnswerTicket",
  agent(
    "Support",
    [
      { round: round(80, { costMicros: 400 }), use: tool("LookupOrder", 20, { secret: "SHOP" }) },
      { round: round(50, { costMicros: 850 }) },
    ],
    {
      model: { provider: "openai.responses", id: "gpt-4.1-mini" },
    },
  ),
  pure("Format", { do: "bind" }),
  tool("SendReply"),
);
export const TICKET_SPANS = 6;

let lastSeed = 0;

/** The segments of a new run that began an hour ago. */
export const recent = (program: Program | Graph = TICKET, options?: ExecuteOptions) =>
  execute(program, { seed: ++lastSeed, startMs: Date.now() - 3_600_000, ...options });

export const newTrace = (program?: Program | Graph, options?: ExecuteOptions) =>
  documentOf(recent(program, options)[0]!);

export function brokenTrace() {
  const document = newTrace();
  document.events[2]!.payload!.secret_value = "hunter2-private";
  return document;
}
