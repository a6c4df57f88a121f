/** How large a job may be. */
export const LIMITS = {
  fileBytes: 1_000_000,
  depth: 40,
  keys: 50_000,
  goalChars: 100_000,
  milestones: 1000,
  checks: 100,
  items: 200_000,
  parallel: 64,
  batch: 100,
  racers: 16,
  rounds: 500,
};
