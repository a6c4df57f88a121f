import { areaY, dot, line, type Markish, ruleX, ruleY, text } from "@observablehq/plot";
import type { Chart } from "../../threads/views/chart.js";
import type { Overview } from "../../threads/views/thread.js";
import { compact, count } from "../format.js";
import { Plot } from "../parts/plot.js";
import { Pending } from "../parts/text.js";
import { viewOf } from "../state/client.js";
import { goWith, usePlace } from "../state/place.js";
import { useView } from "../state/queries.js";

const isThinned = ({ steps }: Chart) => (steps.at(-1)?.step ?? 0) - (steps[0]?.step ?? 0) >= steps.length * 2;

export function LiveCharts({ thread }: { thread: Overview }) {
  const recent = usePlace().query.chart === "recent";
  const loaded = useView<Chart>(viewOf(thread.thread, recent ? "/chart?recent" : "/chart"), 2000);
  const chart = loaded.data;
  return (
    <section class="card">
      {thread.steps > 300 && (
        <div class="row switch">
          <button type="button" aria-pressed={!recent} onClick={() => goWith({ chart: undefined })}>
            Whole run
          </button>
          <button type="button" aria-pressed={recent} onClick={() => goWith({ chart: "recent" })}>
            Latest steps
          </button>
        </div>
      )}
      {chart ? <Charts chart={chart} currency={thread.spent.currency} /> : <Pending {...loaded} />}
    </section>
  );
}

export function Charts({ chart, currency }: { chart: Chart; currency: string }) {
  const { steps, limit } = chart;
  const last = steps.at(-1);
  if (!last) return <p class="quiet">The charts begin with the first step.</p>;
  const spend = steps.every(({ cost }) => cost !== null) ? "cost" : "tokens";
  const unit = spend === "cost" ? currency : "tokens";
  const curve = { x: "step", stroke: "var(--accent)", strokeWidth: 1.75, marker: steps.length < 20 };
  // A line through a sample of a sawtooth would show teeth that were never there.
  const context = isThinned(chart)
    ? dot(steps, { x: "step", y: "context", r: 1.5, fill: "var(--accent)" })
    : line(steps, { ...curve, y: "context" });
  const ceiling = limit > 0 && Math.max(...steps.map(({ context }) => context)) > limit / 3 ? [limit] : [];
  return (
    <>
      <Figure
        title="Prompt size, in tokens"
        summary={`${count(last.context)} tokens at step ${last.step}`}
        chart={chart}
        marks={[
          ruleY(ceiling, { stroke: "var(--quiet)", strokeDasharray: "2 3" }),
          text(ceiling, {
            y: (value) => value,
            text: () => "compacts here",
            frameAnchor: "right",
            dy: -8,
            fill: "var(--quiet)",
          }),
          context,
        ]}
      />
      <Figure
        title={`Spent so far, in ${unit}`}
        summary={`${compact(last[spend] ?? 0)} ${unit} by step ${last.step}`}
        chart={chart}
        marks={[
          areaY(steps, { x: "step", y: spend, fill: "var(--accent)", fillOpacity: 0.1 }),
          line(steps, { ...curve, y: spend }),
        ]}
      />
      <p class="quiet legend">
        <span class="milestone">milestone verified</span> <span class="crash">crash</span>
        {isThinned(chart) && <span>{steps.length} evenly spaced steps are shown</span>}
      </p>
    </>
  );
}

function Figure({ title, summary, chart, marks }: { title: string; summary: string; chart: Chart; marks: Markish[] }) {
  const rule = (kind: string, look: object) =>
    ruleX(
      chart.marks.filter((mark) => mark.kind === kind),
      { x: "step", title: "text", strokeWidth: 1.5, ariaDescription: `${kind} marks`, ...look },
    );
  const rules = [
    rule("milestone", { stroke: "var(--good)", strokeOpacity: 0.6 }),
    rule("crash", { stroke: "var(--bad)", strokeDasharray: "4 3" }),
  ];
  return <Plot title={title} summary={summary} unit="step" fromZero marks={[...rules, ...marks]} />;
}
