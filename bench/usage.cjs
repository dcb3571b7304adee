// Loaded into each measured process: reports its CPU time and peak memory on descriptor 3 as it exits.
const { readFileSync, writeSync } = require("node:fs");

function peakKib() {
  // On Linux, maxRSS can be the parent's, from before the exec.
  if (process.platform !== "linux") return process.resourceUsage().maxRSS;
  return Number(/VmHWM:\s+(\d+)/.exec(readFileSync("/proc/self/status", "utf8"))[1]);
}

if (require("node:worker_threads").isMainThread) {
  process.on("exit", () => {
    const { user, system } = process.cpuUsage();
    writeSync(3, JSON.stringify({ cpuMillis: (user + system) / 1000, peakMib: peakKib() / 1024 }));
  });
}
