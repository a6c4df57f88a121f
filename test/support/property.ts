import fc from "fast-check";

/** Seeded, so that a failure repeats. */
export const holds = (...args) => fc.assert(fc.property(...args), { seed: 20_260_101, numRuns: 300 });
