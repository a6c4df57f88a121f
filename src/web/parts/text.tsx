import { type ComponentChildren, options } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { inOrder } from "../format.js";
import { wasLeftByLink } from "../state/place.js";
import type { Loaded } from "../state/queries.js";

/* All text goes in as children, which are never read as markup. */

/** From here on, no text in any element can reorder its neighbours. */
export function keepAllTextInOrder(): void {
  const spelled = (child: ComponentChildren): ComponentChildren => {
    if (Array.isArray(child)) return child.map(spelled);
    return typeof child === "string" ? inOrder(child) : child;
  };
  const next = options.vnode;
  options.vnode = (node) => {
    if (node.props.children !== undefined) node.props.children = spelled(node.props.children);
    next?.(node);
  };
}

/** Names the tab, and takes the focus when the view changes, so that keyboards and screen readers start here. */
export function Title({ children, prefix = "" }: { children: string; prefix?: string }) {
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => void (wasLeftByLink() || heading.current?.focus()), []);
  useEffect(() => {
    document.title = inOrder(`${prefix}${children} · Longhaul`);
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

/** Preformatted text that may scroll, and so can take the focus. */
export function Block({ children }: { children: ComponentChildren }) {
  // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard could not scroll it otherwise
  return <pre tabIndex={0}>{children}</pre>;
}

interface FoldProps {
  summary: ComponentChildren;
  children: ComponentChildren;
  startsOpen?: boolean;
  onToggle?(isOpen: boolean): void;
  /** Under this name it is found as it was left, after a link has been followed and Back pressed. */
  name?: string;
}

const leftOpen = new Map<string | undefined, boolean>();

/** Its children are drawn, and so load what they need, only while it is open. It follows `startsOpen` until a person toggles it. */
export function Fold({ summary, children, startsOpen = false, onToggle, name }: FoldProps) {
  const [chosen, setChosen] = useState(leftOpen.get(name));
  const open = chosen ?? startsOpen;
  function toggled({ currentTarget }: { currentTarget: HTMLDetailsElement }) {
    if (currentTarget.open === open) return;
    setChosen(currentTarget.open);
    if (name) leftOpen.set(name, currentTarget.open);
    onToggle?.(currentTarget.open);
  }
  return (
    <details open={open} onToggle={toggled}>
      <summary>{summary}</summary>
      {open && children}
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
      {error.message}
    </p>
  ) : (
    <p class="quiet">Loading…</p>
  );
}
