import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { Loaded } from "../api.js";

/* All text goes in as children, which are never read as markup. */

/** Names the tab, and takes the focus when the view changes, so that keyboards and screen readers start here. */
export function Title({ children, prefix = "" }: { children: string; prefix?: string }) {
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => heading.current?.focus(), []);
  useEffect(() => {
    document.title = `${prefix}${children} · Longhaul`;
  }, [prefix, children]);
  return (
    <h1 ref={heading} tabIndex={-1}>
      {children}
    </h1>
  );
}

/** Text in which backticks mark code. Code that has backticks of its own stands between more of them, and blanks. */
export function Prose({ text }: { text: string }) {
  const parts = text.split(/(?<!`)(`+)(?!`)(.*?[^`])\1(?!`)/s);
  return (
    <>
      {parts.map((part, index) => {
        if (index % 3 === 1) return null;
        return index % 3 === 0 ? part : <code key={index}>{parts[index - 1] === "`" ? part : part.trim()}</code>;
      })}
    </>
  );
}

export function Fold({ summary, text }: { summary: ComponentChildren; text: string }) {
  return (
    <details>
      <summary>{summary}</summary>
      <pre>{text}</pre>
    </details>
  );
}

export function List({ items }: { items: string[] }) {
  return (
    <ul>
      {items.map((text, index) => (
        <li key={index}>
          <Prose text={text} />
        </li>
      ))}
    </ul>
  );
}

/** Stands in for what has not been loaded. */
export function Pending({ error }: Loaded<unknown>) {
  return error ? (
    <p class="error" role="alert">
      {error}
    </p>
  ) : (
    <p class="quiet">Loading…</p>
  );
}

export function Pager({ back, on, labels }: { back?: () => void; on?: () => void; labels: [string, string] }) {
  if (!back && !on) return null;
  return (
    <div class="row pager">
      <button type="button" disabled={!back} onClick={back}>
        {labels[0]}
      </button>
      <button type="button" disabled={!on} onClick={on}>
        {labels[1]}
      </button>
    </div>
  );
}
