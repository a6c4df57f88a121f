import { dot, line, ruleY } from "@observablehq/plot";
import type { ImprovementStatus } from "../../status/improvements.js";
import type { Overview } from "../../threads/views/thread.js";
import { plural } from "../format.js";
import { Plot } from "../parts/plot.js";
import { Fold, Prose } from "../parts/text.js";

const figure = (value: number) => value.toLocaleString("en-US", { maximumSignificantDigits: 6 });

export function Rounds({ thread: { improvements = [] } }: { thread: Overview }) {
  return (
    <>
      {improvements.map((improvement) => (
        <section key={improvement.milestone} class="card">
          <h2>
            {improvement.direction === "minimize" ? "Smaller" : "Larger"} is better: <code>{improvement.command}</code>
          </h2>
          <RoundsPlot improvement={improvement} />
          <RoundList rounds={improvement.rounds} />
        </section>
      ))}
    </>
  );
}

/** The latest round is always in view. There can be hundreds before it. */
function RoundList({ rounds }: Pick<ImprovementStatus, "rounds">) {
  const [latest, ...earlier] = rounds
    .map(({ kept, value, why, change }, index) => (
      <li key={index}>
        <span class={kept ? "mark done" : "mark"} role="img" aria-label={kept ? "Kept" : "Dropped"}>
          {kept ? "✓" : "✕"}
        </span>
        <span>
          <b>Round {index + 1}</b> was {kept ? "kept" : "dropped"}
          {value !== undefined && ` at ${figure(value)}`}, as <Prose text={why} />
          {change && <p class="quiet">The model said: {change}</p>}
        </span>
      </li>
    ))
    .reverse();
  return (
    <>
      <ul class="ended">{latest}</ul>
      {earlier.length > 0 && (
        <Fold summary={plural(earlier.length, "earlier round")}>
          <ul class="ended">{earlier}</ul>
        </Fold>
      )}
    </>
  );
}

export function RoundsPlot({ improvement: { start, best, target, rounds } }: { improvement: ImprovementStatus }) {
  const points = [{ kept: true, value: start }, ...rounds].map(({ kept, value }, round) => ({ kept, value, round }));
  const kept = points.filter((point) => point.kept);
  const at = { x: "round", y: "value" };
  const summary = `from ${figure(start)} to ${figure(best)}${target === undefined ? "" : `, with a target of ${figure(target)}`}`;
  return (
    <>
      <Plot
        title="The number, by round"
        summary={summary}
        unit="round"
        marks={[
          ruleY(target === undefined ? [] : [target], { stroke: "var(--quiet)", strokeDasharray: "2 3" }),
          line([...kept, { ...kept.at(-1), round: rounds.length }], {
            ...at,
            curve: "step-after",
            stroke: "var(--good)",
          }),
          dot(points, { ...at, r: 3.5, stroke: "var(--quiet)" }),
          dot(kept, { ...at, r: 4, fill: "var(--good)" }),
        ]}
      />
      <p class="quiet">It went {summary}. Filled dots were kept, and empty ones dropped.</p>
    </>
  );
}
