/* Simulated jobs that improve a number. They use the product's own rules, and only the benchmark is made up. */

/** @param rules The modules noise.js and improve.js of attempts/strategies, as one object. */
export function simulation({ weigh, orderOfPair, staysSteady, nextRound }, seed) {
  let state = seed;
  const uniform = () => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return (state + 0.5) / 2 ** 32;
  };
  const normal = () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());

  /** Each gives a benchmark whose true value is 100, from the noise as a share of that. */
  const machines = {
    even: (noise) => () => 100 * (1 + noise * normal()),
    "steady drift": (noise) => {
      let level = 100;
      return () => {
        level -= 20 * noise;
        return level + 100 * noise * normal();
      };
    },
    "wandering drift": (noise) => {
      let level = 100;
      return () => {
        level += 30 * noise * normal();
        return level + 100 * noise * normal();
      };
    },
    "slow outliers": (noise) => () => 100 * (1 + noise * Math.abs(normal()) * (uniform() < 0.05 ? 6 : 1)),
    "coarse clock": (noise) => () => Math.round(0.7 + 0.4 * normal()) * 100 * noise,
  };

  /** @param gain How much lower each change makes the number. The job ends with the first that is kept. */
  function job(machine, noise, { gain = 0, patience = 8, rounds = 50 } = {}) {
    const metric = { direction: "minimize", rounds, patience };
    const run = machines[machine](noise);
    let isSteady = new Set([run(), run(), run()]).size === 1;
    const improvement = { rounds: [], best: 100, helpedAt: 0, escalatedAt: 0 };
    do {
      const pairs = [];
      while (weigh(pairs, metric, isSteady) === "more") {
        const sides = orderOfPair(pairs.length).map((side) => [side, run() - (side === "after" ? gain : 0)]);
        pairs.push(Object.fromEntries(sides));
      }
      improvement.rounds.push({ kept: weigh(pairs, metric, isSteady) === "gain", runs: 2 * pairs.length });
      isSteady &&= staysSteady(pairs);
    } while (!improvement.rounds.at(-1).kept && nextRound(metric, improvement, 0) === "again");
    return improvement.rounds;
  }
  return { machines: Object.keys(machines), job };
}
