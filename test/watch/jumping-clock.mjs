// Preloaded into a daemon. Each SIGUSR2 moves its wall clock: a year ahead, then a year behind, then back.
const YEAR = 365 * 86_400_000;
const realNow = Date.now;
let jumps = 0;
Date.now = () => realNow() + [0, YEAR, -YEAR][jumps % 3];
process.on("SIGUSR2", () => process.stderr.write(`{"event":"clock_jumped","jumps":${++jumps}}\n`));
