// Preloaded into a daemon. Its monotonic clock stands still, so that no interval ever passes.
const now = performance.now();
performance.now = () => now;
