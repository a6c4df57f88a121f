import { type Markish, plot } from "@observablehq/plot";
import { useEffect, useRef, useState } from "preact/hooks";
import { compact } from "../format.js";

interface Props {
  title: string;
  /** What it shows, in words. */
  summary: string;
  /** What the horizontal axis counts. */
  unit: string;
  fromZero?: boolean;
  marks: Markish[];
}

export function Plot({ title, summary, unit, fromZero = false, marks }: Props) {
  const holder = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry?.contentRect.width ?? 0));
    observer.observe(holder.current as HTMLDivElement);
    return () => observer.disconnect();
  }, []);
  useEffect(() => {
    if (!width) return;
    const drawn = plot({
      width,
      height: 170,
      marginLeft: 44,
      marginBottom: 34,
      style: { fontSize: "11px" },
      x: {
        label: unit,
        labelArrow: false,
        tickSpacing: 70,
        tickFormat: (step) => (Number.isInteger(step) ? compact(step) : ""),
      },
      y: { label: null, grid: true, zero: fromZero, nice: true, ticks: 4, tickFormat: compact },
      marks,
    });
    // Its holder says in words what it shows.
    drawn.ariaHidden = "true";
    holder.current?.replaceChildren(drawn);
  }, [width, unit, fromZero, marks]);
  return (
    <figure>
      <figcaption>{title}</figcaption>
      <div ref={holder} class="chart" role="img" aria-label={`${title}: ${summary}`} />
    </figure>
  );
}
