import { tuneEngineSoon } from "./cli/engine.js";
import { main } from "./cli/main.js";
import { suspendBetweenReads } from "./suspension.js";

const LAST_LOG_MILLIS = 1000;

// A container's first process has no default action for a signal. A command that handles one itself adds a listener.
if (process.pid === 1) {
  for (const [signal, code] of Object.entries({ SIGINT: 130, SIGTERM: 143 })) {
    process.on(signal, () => process.listenerCount(signal) === 1 && process.exit(code));
  }
}

suspendBetweenReads(process.argv[2] === "mcp" || process.argv.includes("-"));
tuneEngineSoon();
void main(process.argv.slice(2)).then((code) => {
  process.exitCode = code;
  // When nothing is left to do, Node would still take its heap apart.
  process.once("beforeExit", () => process.exit());
  // Log lines that nobody reads would keep a stopped daemon alive. Other commands wait for their reader, as for a pager.
  if (process.argv[2] === "watch") setTimeout(() => process.exit(), LAST_LOG_MILLIS).unref();
});
