import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Attempts } from "../../status/checks.js";
import type { Overview, PlanNode } from "../../threads/views/thread.js";
import { useLoaded, viewOf } from "../api.js";
import { moment, plural } from "../format.js";
import { Fold, Pager, Pending, Prose } from "../parts/text.js";

const PAGE = 40;
const MARKS = { done: ["✓", "Verified"], active: ["●", "In hand"], pending: ["○", "To do"] };

export function PlanTree({ thread }: { thread: Overview }) {
  const { plan } = thread;
  const current = plan.findLastIndex(({ status }) => status === "active");
  const [chosen, setPage] = useState<number>();
  const page = chosen ?? Math.floor(Math.max(0, current) / PAGE);
  const final: PlanNode = {
    id: "",
    title: "Final checks",
    depth: 0,
    attempts: 0,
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

const CLASSES = { passed: "check_passed", failed: "check_failed", "not run": "" };

function Evidence({ thread, node }: { thread: string; node: PlanNode }) {
  const loaded = useLoaded<Attempts>(viewOf(thread, `/attempts?milestone=${encodeURIComponent(node.id)}`), 2000);
  if (!loaded.data) return <Pending {...loaded} />;
  const { checks, earlier } = loaded.data;
  return (
    <div class="evidence">
      {checks.map(({ check, result, evidence }) => (
        <div key={check}>
          <span class={`verdict ${CLASSES[result]}`}>{result}:</span> <Prose text={check} />
          {evidence && <pre>{evidence}</pre>}
        </div>
      ))}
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
