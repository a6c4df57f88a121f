import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Logged } from "../../db/entries.js";
import type { WordedEvent } from "../../events/events.js";
import type { Overview, PlanNode } from "../../threads/views/thread.js";
import { useLoaded, viewOf } from "../api.js";
import { moment, plural } from "../format.js";
import { Fold, Pager, Prose } from "../parts/text.js";

const PAGE = 40;
const MARKS = { done: ["✓", "Verified"], active: ["●", "In hand"], pending: ["○", "To do"] };

export function PlanTree({ thread }: { thread: Overview }) {
  const { plan, final_checks } = thread;
  const current = plan.findLastIndex(({ status }) => status === "active");
  const [chosen, setPage] = useState<number>();
  const page = chosen ?? Math.floor(Math.max(0, current) / PAGE);
  const final: PlanNode = {
    id: "",
    title: "Final checks",
    depth: 0,
    attempts: 0,
    checks: final_checks,
    status: thread.status === "complete" ? "done" : "pending",
  };
  const nodes = plan.length > 0 ? [...plan, final] : [];
  return (
    <section class="card">
      <h2>Plan</h2>
      {nodes.length === 0 && <p class="quiet">There is no plan in force yet.</p>}
      <ul class="plan">
        {nodes.slice(page * PAGE, (page + 1) * PAGE).map((node) => (
          <Node key={node.id} node={node} startsOpen={node === plan[current]}>
            <Evidence thread={thread.thread} node={node} />
          </Node>
        ))}
      </ul>
      <Pager
        labels={["Earlier", "Later"]}
        back={page > 0 ? () => setPage(page - 1) : undefined}
        on={nodes[(page + 1) * PAGE] && (() => setPage(page + 1))}
      />
    </section>
  );
}

/**
 * A milestone's row. Its children are loaded only while it is open, and it opens with the current milestone until a
 * person opens or closes it.
 */
function Node({ node, startsOpen, children }: { node: PlanNode; startsOpen: boolean; children: ComponentChildren }) {
  const [chosen, setOpen] = useState<boolean>();
  const open = chosen ?? startsOpen;
  const [shape, word] = MARKS[node.status];
  return (
    <li style={{ marginLeft: `${node.depth * 1.25}rem` }}>
      <details open={open} onToggle={({ currentTarget }) => currentTarget.open !== open && setOpen(currentTarget.open)}>
        <summary>
          <span class={`mark ${node.status}`} role="img" aria-label={word}>
            {shape}
          </span>
          <span>
            {node.title}{" "}
            <span class="quiet">
              {[node.id, node.attempts > 1 && plural(node.attempts, "attempt"), node.items].map(
                (part) => part && ` · ${part}`,
              )}
            </span>
          </span>
        </summary>
        {open && children}
      </details>
    </li>
  );
}

function verdictOf(result: WordedEvent | undefined): string {
  if (!result) return "not run";
  return result.kind === "check_passed" ? "passed" : "failed";
}

function Evidence({ thread, node }: { thread: string; node: PlanNode }) {
  const path = viewOf(thread, `/attempts?milestone=${encodeURIComponent(node.id)}`);
  const events = useLoaded<Logged<WordedEvent>[]>(path, 2000).data ?? [];
  // A milestone that is still to do may have events from a branch that was rewound.
  const begun = node.id === "" || node.attempts > 0;
  const latest = (check: string) => (begun ? events.find(({ text }) => text === check) : undefined);
  const shown = new Set(node.checks.map(latest));
  const earlier = events.filter((event) => !shown.has(event) && event.kind !== "check_passed");
  return (
    <div class="evidence">
      {node.checks.map((check) => {
        const result = latest(check);
        return (
          <div key={check}>
            <span class={`verdict ${result?.kind ?? ""}`}>{verdictOf(result)}:</span> <Prose text={check} />
            {result?.detail && <pre>{result.detail}</pre>}
          </div>
        );
      })}
      {node.summary && <p class="quiet">Summary, in the model's words: {node.summary}</p>}
      {earlier.length > 0 && <h3>On the way, newest first</h3>}
      {earlier.map(({ id, at, kind, text, detail }) =>
        kind === "check_failed" ? (
          <Fold
            key={id}
            summary={
              <>
                Failed on {moment(at)}: <Prose text={text} />
              </>
            }
            text={detail ?? ""}
          />
        ) : (
          <p key={id} class="quiet">
            <Prose text={text} />
          </p>
        ),
      )}
    </div>
  );
}
