const PRELOAD = new URL("troubled-workers.mjs", import.meta.url);

/**
 * The variables that let a test see a command's worker threads. With `note`, each says on standard error when it has
 * answered. Otherwise the first `count` of them throw, exit or stall at their nth `job`.
 */
export const workers = (fate: "note" | "throw" | "exit" | "stall", { job = 1, count = 1 } = {}) => ({
  NODE_OPTIONS: `--import=${PRELOAD}?fate=${fate}&job=${job}&count=${count}`,
});
