import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

// These need a browser, a backend or a package install, and have scripts of their own.
const OWN_SCRIPT = ["test/browser/**", "test/backend/**", "test/peers/**", "test/package/**"];

// Most tests wait for a process or a timer for about half their time, so more files run at once than there are cores.
const FILES_AT_ONCE = Math.min(2 * availableParallelism() + 1, 16);

export default defineConfig({
  test: {
    testTimeout: 120_000,
    hookTimeout: 60_000,
    projects: [
      {
        extends: true,
        test: {
          name: "main",
          include: ["test/**/*.test.ts"],
          exclude: OWN_SCRIPT,
          maxWorkers: FILES_AT_ONCE,
          // A process for each file would load and compile the sources a hundred times, which is a fifth of all the work.
          isolate: false,
        },
      },
      ...OWN_SCRIPT.map((folder) => ({
        extends: true,
        test: { name: folder.split("/")[1], include: [`${folder}/*.test.ts`], sequence: { groupOrder: 1 } },
      })),
    ],
  },
});
