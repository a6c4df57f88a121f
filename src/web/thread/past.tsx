import type { Point } from "../../threads/views/points.js";
import type { Overview } from "../../threads/views/thread.js";
import { exact, moment } from "../format.js";
import { Field, Submit } from "../parts/fields.js";
import { Form, type Values } from "../parts/form.js";
import { useOlderPages } from "../parts/navigation.js";
import { Pending } from "../parts/text.js";
import { viewOf, withQuery } from "../state/client.js";
import { go, linkTo, usePlace } from "../state/place.js";
import { useView } from "../state/queries.js";
import { PointDetail } from "./point.js";

const PAGE = 15;

export function Past({ thread, point }: { thread: Overview; point?: string }) {
  const id = thread.thread;
  const { query } = usePlace();
  const { before, pager } = useOlderPages();
  const isLive = thread.status === "running" && !point && !before;
  const loaded = useView<Point[]>(viewOf(id, "/points", { limit: PAGE, before }), isLive ? 5000 : undefined);
  const points = loaded.data;
  async function goTo({ to = "" }: Values) {
    const typed = to.trim();
    const step = /^(?:step)?[\s:#]*([\d,]+)$/i.exec(typed)?.[1]?.replaceAll(",", "");
    go(linkTo("threads", id, "past", step ? `step:${step}` : typed.replace(/^milestone[\s:]+/i, "milestone:")));
  }
  return (
    <div class="columns past">
      <section class="card">
        <Form send={goTo}>
          <div class="row end">
            <Field name="to" label="Go to a step" placeholder="12, or milestone:ID" required />
            <Submit>Go</Submit>
          </div>
        </Form>
        {thread.head && (
          <p>
            <a href={linkTo("threads", id, "past", thread.head)}>
              The thread stands at {thread.head.replace(":", " ")}
            </a>
          </p>
        )}
        {!points && <Pending {...loaded} />}
        <ul class="points">
          {points?.map((each) => (
            <li key={each.checkpoint} class={each.isPresent ? undefined : "abandoned"}>
              <a
                href={withQuery(linkTo("threads", id, "past", each.checkpoint), { before: query.before })}
                aria-current={point === each.checkpoint || (point === each.point && each.isPresent)}
                title={moment(each.at)}
              >
                <b>{each.point.replace(":", " ")}</b> {each.isHead && <span class="badge running">head</span>}
                {!each.isPresent && <span class="badge">rewound</span>}
                {each.thread !== id && <span class="badge">before the fork</span>}{" "}
                <span class="quiet">
                  {exact(each.summary ?? (each.point === "step:0" ? "before any work" : "ended an attempt"))}
                </span>
              </a>
            </li>
          ))}
        </ul>
        {pager(points?.[PAGE - 1]?.seq)}
      </section>
      {point ? (
        <PointDetail key={point} thread={thread} at={point} />
      ) : (
        <p class="card quiet">Pick a point to see its prompt, its reply and its files, and to go back to it.</p>
      )}
    </div>
  );
}
