import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, constants, existsSync, openSync, readFileSync, readSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { appendingClient } from "../../src/delivery/file-client.js";
import { openTransport } from "../../src/delivery/transport.js";
import { leadingSpans } from "../../src/otlp/block.js";
import { batchOf } from "../support/blocks.js";
import { COMMAND, startCli, startReceiver, tempFolder, until } from "../support/cli.js";
import { lineOf, runsOf, treesIn } from "../support/conversions.js";
import { spansFromJsonLines } from "../support/spans.js";
import { assertTrees } from "../support/trees.js";

const runs = runsOf(8, 1, { shape: "long", events: 3000 });
const SIGNAL_KEYS = ["resourceSpans", "resourceLogs"];
const line = (letter: string, size: number, key = "resourceSpans") =>
  Buffer.from(`{"${key}":"${letter.repeat(size)}"}\n`);

function setUp() {
  const folder = tempFolder();
  const [fifo, input] = [join(folder, "fifo"), join(tempFolder(), "run.trace.json")];
  execFileSync("mkfifo", [fifo]);
  writeFileSync(input, lineOf(runs[0]));
  return { fifo, input };
}

/** A reader that takes what is in the pipe only when asked. `read` returns all that it has had. */
function readerOf(fifo: string) {
  const descriptor = openSync(fifo, constants.O_RDONLY | constants.O_NONBLOCK);
  const buffer = Buffer.alloc(1 << 20);
  let text = "";
  const read = (size = buffer.length) => {
    try {
      text += buffer.toString("latin1", 0, readSync(descriptor, buffer, 0, size, null));
    } catch (error) {
      if (error.code !== "EAGAIN") throw error;
    }
    return text;
  };
  return { read, close: () => closeSync(descriptor) };
}

function clientOf(path: string) {
  const client = appendingClient(path);
  onTestFinished(() => client.close());
  return client;
}

test.each(SIGNAL_KEYS)("a file's last line of %s is replaced if it was cut short", async (key) => {
  const [path, a, b] = [join(tempFolder(), "out.jsonl"), line("a", 50, key), line("b", 50, key)];
  for (const length of [3, 12, 40]) {
    writeFileSync(path, Buffer.concat([a, b.subarray(0, length)]));
    await clientOf(path).post([b]);
    expect(readFileSync(path, "utf8")).toBe(`${a}${b}`);
  }
});

test.each(SIGNAL_KEYS)("a named pipe keeps its unread lines of %s for the next reader", async (key) => {
  const { fifo } = setUp();
  const [client, a, b, c] = [clientOf(fifo), line("a", 50, key), line("b", 50, key), line("c", 100_000, key)];
  expect(await client.post([a])).toMatchObject({ kind: "retry", reason: expect.stringContaining("no process") });
  const first = readerOf(fifo);
  expect([(await client.post([a])).kind, (await client.post([b])).kind]).toEqual(["accepted", "accepted"]);
  const cut = client.post([c]);
  first.read(a.length);
  first.close();
  expect((await cut).kind).toBe("retry");
  const [second, again] = [readerOf(fifo), client.post([c])];
  expect(await until(() => second.read().endsWith('c"}\n') && second.read())).toBe(`${b}${c}`);
  expect((await again).kind).toBe("accepted");
  second.close();
  rmSync(fifo);
  expect([(await client.post([a])).kind, (await client.post([a])).kind, existsSync(fifo)]).toEqual([
    "retry",
    "retry",
    false,
  ]);
});

test("a stalled line goes on where it was, and one that is abandoned is ended", async () => {
  const { fifo } = setUp();
  const [reader, client, a] = [readerOf(fifo), clientOf(fifo), line("a", 100_000)];
  client.interrupt!();
  expect(await client.post([a])).toMatchObject({ kind: "retry", reason: expect.stringContaining("stopped reading") });
  reader.read();
  expect([(await client.post([a])).kind, reader.read()]).toEqual(["accepted", `${a}`]);
  await client.post([line("b", 100_000)]);
  client.close();
  expect(reader.read().slice(a.length)).toMatch(/^\{"resourceSpans":"b+\n$/);
  reader.close();
});

test("a request that stalled is taken from the queue again at the same size, though more has come", async () => {
  const [{ fifo }, { block }] = [setUp(), await batchOf(runs)];
  const [reader, transport] = [readerOf(fifo), await openTransport({ kind: "file", name: "file", path: fifo }, {})];
  onTestFinished(() => (transport.close(), reader.close()));
  const first = leadingSpans(block, 60_000).block;
  transport.interrupt();
  expect((await transport.send(first)).kind).toBe("retry");
  await until(
    async () =>
      (reader.read(), await transport.send(leadingSpans(block, transport.maxBlockBytes).block)).kind === "accepted",
  );
  expect(spansFromJsonLines(reader.read())).toHaveLength(leadingSpans(block, 60_000).count);
  expect(transport.maxBlockBytes).toBeGreaterThan(first.length);
});

test("a pipe that can never be read again is an error only where it is the only destination", async () => {
  const reader = spawn("cat", { stdio: ["pipe", "ignore", "ignore"] });
  const script = `const { appendingClient } = await import("./src/delivery/file-client.ts");
    for (const isOnly of [false, true])
      console.error(await appendingClient("-", isOnly).post([Buffer.alloc(1 << 20)]).then((a) => a.kind, (e) => e.code));`;
  const writer = spawn(process.execPath, ["--import", "tsx", "--input-type=module", "-e", script], {
    stdio: ["ignore", reader.stdin, "pipe"],
  });
  reader.kill();
  expect((await writer.stderr!.toArray()).join("")).toBe("retry\nOutputClosed\n");
});

test.each(["-", "/dev/stdout", "fifo"])(
  "with --out %s stalled, the backend gets everything and SIGTERM ends the daemon",
  async (out) => {
    const [{ fifo, input }, receiver] = [setUp(), await startReceiver()];
    const reader = readerOf(fifo);
    const stalled = openSync(fifo, "w");
    const args = ["watch", input, "--out", out === "fifo" ? fifo : out, "--endpoint", receiver.url];
    const flags = ["--state-dir", tempFolder(), "--drain-timeout", "200ms"];
    const daemon = spawn(process.execPath, [COMMAND, ...args, ...flags], { stdio: ["ignore", stalled, stalled] });
    onTestFinished(() => (daemon.kill("SIGKILL"), closeSync(stalled), reader.close()));
    await until(() => receiver.spans.some(({ parentSpanId }) => !parentSpanId));
    daemon.kill("SIGTERM");
    expect(await once(daemon, "exit")).toEqual([0, null]);
    assertTrees(receiver.spans, treesIn(runs));
  },
);

test("convert waits for a reader, fails if it leaves, and can be stopped while it stalls", async () => {
  const { fifo, input } = setUp();
  const convert = () => startCli(["convert", input, "--out", fifo]);
  const patient = convert();
  await until(() => patient.stderr.includes("waiting for a process"));
  const reader = readerOf(fifo);
  await until(() => (reader.read(), patient.stderr.includes("1 run")));
  assertTrees(spansFromJsonLines(reader.read()), treesIn(runs));
  reader.close();

  for (const ending of ["leaves", "stalls"]) {
    const [cli, brief] = [convert(), readerOf(fifo)];
    await until(() => brief.read(10));
    if (ending === "stalls") expect((await cli.stop()).code).toBeNull();
    brief.close();
    if (ending === "leaves")
      expect(await cli.exited).toMatchObject({ code: 1, stderr: expect.stringContaining("has gone") });
  }
});

test("a reader that leaves does not stop convert from sending", async () => {
  const [{ fifo, input }, receiver] = [setUp(), await startReceiver()];
  const [cli, reader] = [startCli(["convert", input, "--out", fifo, "--endpoint", receiver.url]), readerOf(fifo)];
  await until(() => reader.read(10));
  reader.close();
  expect(await cli.exited).toMatchObject({ code: 1, stderr: expect.stringContaining("spans not delivered") });
  assertTrees(receiver.spans, treesIn(runs));
});
