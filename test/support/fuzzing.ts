/** `SEED=7 RUNS=20000 npx vitest run fuzz` searches further. */
export const FUZZING = { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 500) };
