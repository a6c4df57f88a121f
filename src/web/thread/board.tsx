import type { ChildStatus } from "../../run/child-runs.js";
import type { latestItems } from "../../status/items.js";
import type { Overview } from "../../threads/views/thread.js";
import { count, plural, span, spending } from "../format.js";
import { Pages, useOffset } from "../parts/navigation.js";
import { Pending, Prose } from "../parts/text.js";
import { viewOf } from "../state/client.js";
import { linkTo, useReturnFocus } from "../state/place.js";
import { useView } from "../state/queries.js";

const PAGE = 25;

/** Each with the class that gives its tone. */
const LANES: Record<ChildStatus["status"], [title: string, tone: string]> = {
  needs_human: ["Waiting for you", "needs_human"],
  stopped: ["Stopped", "failed"],
  running: ["At work", "running"],
  merging: ["To be merged", "running"],
  sleeping: ["Asleep", "sleeping"],
  queued: ["Not running", "paused"],
};

export function Board({ thread }: { thread: Overview }) {
  const { children = [], spent } = thread;
  return (
    <>
      <section class="card">
        {thread.milestones.map(
          ({ id, items }) =>
            items && (
              <div key={id} class="progress">
                <h2>
                  {id}: {count(items.done)} of {plural(items.total, "item")} done
                  {items.failed > 0 && <span class="bad"> · {count(items.failed)} failed</span>}
                  {items.time_left_ms && thread.status === "running" && (
                    <span class="quiet"> · about {span(items.time_left_ms)} left</span>
                  )}
                </h2>
                <progress aria-label={`Items of ${id} that are done`} value={items.done} max={items.total} />
              </div>
            ),
        )}
        <p class="quiet">Spent so far: {spending(spent, spent.currency)}</p>
        {Object.entries(LANES).map(([status, [title, tone]]) => {
          const lane = children.filter((child) => child.status === status);
          return (
            lane.length > 0 && (
              <div key={status}>
                <h3>
                  {title}: {lane.length}
                </h3>
                {status === "needs_human" && thread.waiting[0]?.kind === "stopped" && (
                  <p class="quiet">Resume the thread to see what they ask.</p>
                )}
                <ul class="lane">
                  {lane.map((child) => (
                    <li key={child.thread} class={tone}>
                      <ItemLink
                        thread={child.steps > 0 || status !== "queued" ? child.thread : undefined}
                        item={child.item}
                      />
                      <small>
                        {plural(child.steps, "step")} · {spending(child, spent.currency)}
                      </small>
                      {child.reason && (
                        <small class="clipped">
                          <Prose text={child.reason} />
                        </small>
                      )}
                    </li>
                  ))}
                </ul>
              </div>
            )
          );
        })}
      </section>
      <Ended thread={thread} />
    </>
  );
}

/** The racers of a whole milestone, side by side. Those of items are on the board. */
export function Racers({ thread }: { thread: Overview }) {
  const racers = thread.children?.filter(({ racer }) => racer) ?? [];
  if (racers.length === 0 || thread.milestones.some(({ items, status }) => items && status === "active")) return null;
  return (
    <section class="card">
      <h2>
        Racers <span class="quiet">· the first to pass wins</span>
      </h2>
      <ul class="lane">
        {racers.map((racer) => (
          <li key={racer.thread} class={LANES[racer.status][1]}>
            <ItemLink
              thread={racer.status === "queued" && racer.steps === 0 ? undefined : racer.thread}
              item={racer.item}
            />
            <small>{racer.status === "merging" ? "Ended" : LANES[racer.status][0]}</small>
            <small>
              {plural(racer.steps, "step")} · {spending(racer, thread.spent.currency)}
            </small>
            {racer.reason && (
              <small class="clipped">
                <Prose text={racer.reason} />
              </small>
            )}
          </li>
        ))}
      </ul>
    </section>
  );
}

export function Turns({ thread: { turns } }: { thread: Overview }) {
  if (turns.length === 0) return null;
  return (
    <section class="card">
      <h2>Races and stronger models</h2>
      <ul>
        {turns.map(({ id, text, thread }) => (
          <li key={id}>
            <Prose text={text} /> {thread && <ItemLink thread={thread} item="Its log" />}
          </li>
        ))}
      </ul>
    </section>
  );
}

function ItemLink({ thread, item }: { thread: string | undefined; item: string }) {
  return thread ? <a href={linkTo("threads", thread, "log")}>{item}</a> : <span>{item}</span>;
}

function Ended({ thread }: { thread: Overview }) {
  const path = viewOf(thread.thread, "/items", { limit: PAGE, offset: useOffset(PAGE) });
  const loaded = useView<Awaited<ReturnType<typeof latestItems>>>(path, 2000);
  useReturnFocus(loaded.data !== undefined);
  return (
    <section class="card">
      <h2>Ended, newest first</h2>
      {!loaded.data && <Pending {...loaded} />}
      {loaded.data?.rows.length === 0 && <p class="quiet">None yet.</p>}
      <ul class="ended">
        {loaded.data?.rows.map(({ id, item, cause, thread: child, steps = 0, tokens = 0, cost = null, sharedBy }) => (
          <li key={id}>
            <span class={cause ? "mark bad" : "mark done"} role="img" aria-label={cause ? "Failed" : "Done"}>
              {cause ? "✕" : "✓"}
            </span>
            <span>
              <ItemLink thread={child} item={item} />{" "}
              {child && (
                <span class="quiet">
                  · {plural(steps, "step")} · {spending({ tokens, cost }, thread.spent.currency)}
                  {sharedBy && ` for a batch of ${sharedBy}`}
                </span>
              )}
              {cause && (
                <p class="bad">
                  <Prose text={cause} />
                </p>
              )}
            </span>
          </li>
        ))}
      </ul>
      <Pages size={PAGE} hasMore={loaded.data?.hasMore} />
    </section>
  );
}
