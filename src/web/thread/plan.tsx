import type { Attempts } from "../../status/checks.js";
import { withoutPlaceholders } from "../../status/titles.js";
import type { Overview, PlanNode } from "../../threads/views/thread.js";
import { moment, plural } from "../format.js";
import { Pager } from "../parts/navigation.js";
import { Block, Fold, Pending, Prose } from "../parts/text.js";
import { viewOf } from "../state/client.js";
import { goWith, usePlace } from "../state/place.js";
import { useView } from "../state/queries.js";

const PAGE = 40;
const MARKS = { done: ["✓", "Verified"], active: ["●", "In hand"], pending: ["○", "To do"] };

export function PlanTree({ thread }: { thread: Overview }) {
  const { plan } = thread;
  const current = plan.findLastIndex(({ status }) => status === "active");
  const chosen = Number(usePlace().query.plan ?? Number.NaN);
  const page = chosen >= 0 ? chosen : Math.floor(Math.max(0, current) / PAGE);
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
          <li key={node.id} style={{ marginLeft: `${node.depth * 1.25}rem` }}>
            <Fold summary={<Heading node={node} />} startsOpen={node === plan[current]}>
              <Evidence thread={thread.thread} node={node} />
            </Fold>
          </li>
        ))}
      </ul>
      <Pager
        labels={["Earlier", "Later"]}
        back={page > 0 ? () => goWith({ plan: page - 1 }) : undefined}
        on={nodes[(page + 1) * PAGE] && (() => goWith({ plan: page + 1 }))}
      />
    </section>
  );
}

function Heading({ node }: { node: PlanNode }) {
  const [shape, word] = MARKS[node.status];
  return (
    <>
      <span class={`mark ${node.status}`} role="img" aria-label={word}>
        {shape}
      </span>
      <span>
        <Prose text={withoutPlaceholders(node.title)} />{" "}
        <span class="quiet">
          {[node.id, node.attempts > 1 && plural(node.attempts, "attempt"), node.items].map(
            (part) => part && ` · ${part}`,
          )}
        </span>
      </span>
    </>
  );
}

const CLASSES = { passed: "check_passed", failed: "check_failed", "not run": "" };

function Evidence({ thread, node }: { thread: string; node: PlanNode }) {
  const loaded = useView<Attempts>(viewOf(thread, "/attempts", { milestone: node.id }), 2000);
  if (!loaded.data) return <Pending {...loaded} />;
  const { checks, earlier } = loaded.data;
  return (
    <div class="evidence">
      {checks.map(({ check, result, evidence }) => (
        <div key={check}>
          <span class={`verdict ${CLASSES[result]}`}>{result}:</span> <Prose text={check} />
          {evidence && <Block>{evidence}</Block>}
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
          >
            <Block>{detail}</Block>
          </Fold>
        ) : (
          <p key={id} class="quiet">
            <Prose text={text} />
          </p>
        ),
      )}
    </div>
  );
}
