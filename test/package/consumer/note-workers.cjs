// Preloaded into the command. Without workers it would only be slower, so no result shows that they ran.
process.on("worker", (worker) => worker.once("message", () => console.error("a worker answered")));
