import { useState } from "preact/hooks";
import type { Summary } from "../threads/views/thread.js";
import { linkTo, useLoaded } from "./api.js";
import { compact, money, nameOf, plural } from "./format.js";
import { Condition, conditionOf, isOver, needsPerson, progressOf, reasonOf } from "./parts/condition.js";
import { Pager, Pending, Title } from "./parts/text.js";

const PAGE = 20;

export function Threads() {
  const [offset, setOffset] = useState(0);
  const loaded = useLoaded<Summary[]>(`page/threads?limit=${PAGE + 1}&offset=${offset}`, 3000);
  const threads = loaded.data;
  return (
    <>
      <Title prefix={threads?.some(needsPerson) ? "◆ " : ""}>Threads</Title>
      {!threads && <Pending {...loaded} />}
      {threads?.length === 0 && (
        <p class="card">
          No threads here. <a href={linkTo("new")}>Start a job</a>, or run one with <code>longhaul run</code>.
        </p>
      )}
      <ul class="threads">
        {threads?.slice(0, PAGE).map((thread) => (
          <Row key={thread.thread} thread={thread} />
        ))}
      </ul>
      <Pager
        labels={["Previous", "Next"]}
        back={offset > 0 ? () => setOffset(offset - PAGE) : undefined}
        on={threads?.[PAGE] && (() => setOffset(offset + PAGE))}
      />
    </>
  );
}

function Row({ thread }: { thread: Summary }) {
  const { steps, spent, goal } = thread;
  const top = thread.milestones.filter(({ parent }) => parent === undefined);
  const facts = [
    top.length > 0 && `${top.filter(({ status }) => status === "done").length} of ${plural(top.length, "milestone")}`,
    plural(steps, "step"),
    spent.cost === null ? `${compact(spent.tokens)} tokens` : money(spent.cost, spent.currency),
    !isOver(thread) && progressOf(thread),
  ];
  return (
    <li class={conditionOf(thread)}>
      <Condition of={thread} />
      <div>
        <a href={linkTo("threads", thread.thread)}>{nameOf(thread)}</a>
        <p class="clipped">{goal}</p>
        {!isOver(thread) && thread.reason && <p class="clipped reason">{reasonOf(thread)}</p>}
        <p class="quiet">{facts.filter(Boolean).join(" · ")}</p>
      </div>
    </li>
  );
}
