// Bundles src into dist. One file loads much faster than a hundred, and each command loads only its own chunks.
import { rmSync } from "node:fs";
import { build } from "esbuild";

rmSync("dist", { recursive: true, force: true });

await build({
  entryPoints: { "touba-otel": "src/touba-otel.ts", index: "src/index.ts", worker: "src/pipeline/worker.ts" },
  outdir: "dist",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  packages: "external",
  logLevel: "warning",
});

await build({
  entryPoints: [
    { in: "src/console/app/main.ts", out: "console" },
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
