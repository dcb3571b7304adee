#!/usr/bin/env node
import { tuneEngineSoon } from "./cli/engine.js";
import { main } from "./cli/main.js";

// A container's first process has no default action for a signal. A command that handles one itself adds a listener.
if (process.pid === 1) {
  for (const [signal, code] of Object.entries({ SIGINT: 130, SIGTERM: 143 })) {
    process.on(signal, () => process.listenerCount(signal) === 1 && process.exit(code));
  }
}

tuneEngineSoon();
void main(process.argv.slice(2)).then((code) => (process.exitCode = code));
