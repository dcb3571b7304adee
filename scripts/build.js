// Bundles src into dist.
import { rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

rmSync("dist", { recursive: true, force: true });

const forNode = {
  outdir: "dist",
  bundle: true,
  platform: "node",
  target: "node20.19",
  packages: "external",
  logLevel: "warning",
};

// One CommonJS file starts in half the time of ES modules. A command still sets up only the modules that it imports.
await build({
  ...forNode,
  entryPoints: {
    "touba-otel.bundle": "src/touba-otel.ts",
    "worker.bundle": "src/ingest/worker.ts",
    "code-cache": "src/code-cache.ts",
  },
  format: "cjs",
  supported: { "dynamic-import": false },
  outExtension: { ".js": ".cjs" },
  define: { "import.meta.url": "__filename" },
});

const { writeCodeCache } = await import("../dist/code-cache.cjs");
for (const name of ["touba-otel", "worker"]) {
  writeCodeCache(`dist/${name}.bundle.cjs`);
  const launch = `require("./code-cache.cjs").runBundle(require.resolve("./${name}.bundle.cjs"));`;
  writeFileSync(`dist/${name}.cjs`, `#!/usr/bin/env node\n${launch}\n`, { mode: 0o755 });
}

await build({ ...forNode, entryPoints: ["src/index.ts"], format: "esm", splitting: true });

await build({
  entryPoints: [
    { in: "src/console/app/main.tsx", out: "console" },
    { in: "src/console/app/console.css", out: "console" },
    { in: "src/console/app/index.html", out: "index" },
    { in: "src/console/app/icon.svg", out: "icon" },
  ],
  loader: { ".html": "copy", ".svg": "copy" },
  outdir: "dist/console",
  bundle: true,
  format: "esm",
  target: "es2023",
  logLevel: "warning",
});
