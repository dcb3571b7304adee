import { defineConfig } from "vitest/config";

// These need a browser, a backend or a package install, and have scripts of their own.
const OWN_SCRIPT = ["test/browser/**", "test/backend/**", "test/package/**"];

export default defineConfig({
  test: {
    testTimeout: 60_000,
    hookTimeout: 60_000,
    projects: [
      { extends: true, test: { name: "main", include: ["test/**/*.test.ts"], exclude: OWN_SCRIPT } },
      ...OWN_SCRIPT.map((folder) => ({
        extends: true,
        test: { name: folder.split("/")[1], include: [`${folder}/*.test.ts`] },
      })),
    ],
  },
});
