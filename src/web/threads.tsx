import type { Summary } from "../threads/views/thread.js";
import { count, nameOf, plural, spending } from "./format.js";
import { Condition, conditionOf, isOver, needsPerson, progressOf, reasonOf } from "./parts/condition.js";
import { Pages, Search, useOffset } from "./parts/navigation.js";
import { Pending, Prose, Title } from "./parts/text.js";
import { withQuery } from "./state/client.js";
import { linkTo, usePlace, useReturnFocus } from "./state/place.js";
import { useView } from "./state/queries.js";

const PAGE = 20;

export function Threads() {
  const { search } = usePlace().query;
  const loaded = useView<Summary[]>(
    withQuery("page/threads", { limit: PAGE + 1, offset: useOffset(PAGE), search }),
    3000,
  );
  const threads = loaded.data;
  useReturnFocus(threads !== undefined);
  return (
    <>
      <div class="heading">
        <Title prefix={threads?.some(needsPerson) ? "◆ " : ""}>Threads</Title>
        <div class="controls">
          <Search label="A name, a goal or an id" />
        </div>
      </div>
      {!threads && <Pending {...loaded} />}
      {threads?.length === 0 && (
        <p class="card">
          {search ? "No thread matches." : "No threads here."} <a href={linkTo("new")}>Start a job</a>.
        </p>
      )}
      <ul class="threads">
        {threads?.slice(0, PAGE).map((thread) => (
          <Row key={thread.thread} thread={thread} />
        ))}
      </ul>
      <Pages size={PAGE} hasMore={threads && threads.length > PAGE} />
    </>
  );
}

function Row({ thread }: { thread: Summary }) {
  const { steps, spent, goal } = thread;
  const top = thread.milestones.filter(({ parent }) => parent === undefined);
  const { items } = thread.milestones.find(({ items, status }) => items && status === "active") ?? {};
  const facts = [
    top.length > 0 && `${top.filter(({ status }) => status === "done").length} of ${plural(top.length, "milestone")}`,
    items && `${count(items.done)} of ${plural(items.total, "item")}`,
    plural(steps, "step"),
    spending(spent, spent.currency),
    !isOver(thread) && progressOf(thread),
  ];
  return (
    <li class={conditionOf(thread)}>
      <Condition of={thread} />
      <div>
        <a href={linkTo("threads", thread.thread)}>{nameOf(thread)}</a>
        <p class="clipped">{goal}</p>
        {!isOver(thread) && thread.reason && (
          <p class="clipped reason">
            <Prose text={reasonOf(thread)} />
          </p>
        )}
        <p class="quiet">{facts.filter(Boolean).join(" · ")}</p>
      </div>
    </li>
  );
}
