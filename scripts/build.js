// Bundles src into dist.
import { rmSync } from "node:fs";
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
  entryPoints: { "touba-otel": "src/touba-otel.ts", worker: "src/ingest/worker.ts" },
  format: "cjs",
  supported: { "dynamic-import": false },
  outExtension: { ".js": ".cjs" },
  define: { "import.meta.url": "__filename" },
});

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
