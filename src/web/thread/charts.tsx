import { areaY, dot, line, type Markish, plot, ruleX, ruleY, text } from "@observablehq/plot";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Chart } from "../../threads/views/chart.js";
import type { Overview } from "../../threads/views/thread.js";
import { compact, count } from "../format.js";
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
  const holder = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry?.contentRect.width ?? 0));
    observer.observe(holder.current as HTMLDivElement);
    return () => observer.disconnect();
  }, []);
  useEffect(() => {
    if (!width) return;
    const rule = (kind: string, look: object) =>
      ruleX(
        chart.marks.filter((mark) => mark.kind === kind),
        { x: "step", title: "text", strokeWidth: 1.5, ariaDescription: `${kind} marks`, ...look },
      );
    const drawn = plot({
      width,
      height: 170,
      marginLeft: 44,
      marginBottom: 34,
      style: { fontSize: "11px" },
      x: {
        label: "step",
        labelArrow: false,
        tickSpacing: 70,
        tickFormat: (step) => (Number.isInteger(step) ? compact(step) : ""),
      },
      y: { label: null, grid: true, zero: true, nice: true, ticks: 4, tickFormat: compact },
      marks: [
        rule("milestone", { stroke: "var(--good)", strokeOpacity: 0.6 }),
        rule("crash", { stroke: "var(--bad)", strokeDasharray: "4 3" }),
        ...marks,
      ],
    });
    // Its holder says in words what it shows.
    drawn.ariaHidden = "true";
    holder.current?.replaceChildren(drawn);
  }, [width, chart, marks]);
  return (
    <figure>
      <figcaption>{title}</figcaption>
      <div ref={holder} class="chart" role="img" aria-label={`${title}: ${summary}`} />
    </figure>
  );
}
