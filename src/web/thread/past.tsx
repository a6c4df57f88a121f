import { useState } from "preact/hooks";
import type { Point } from "../../threads/views/points.js";
import type { Overview } from "../../threads/views/thread.js";
import { linkTo, useLoaded, viewOf } from "../api.js";
import { exact, moment } from "../format.js";
import { Field, Form } from "../parts/form.js";
import { Pager, Pending } from "../parts/text.js";
import { PointDetail } from "./point.js";

const PAGE = 15;

export function Past({ thread, point }: { thread: Overview; point?: string }) {
  const id = thread.thread;
  const [starts, setStarts] = useState<string[]>([]);
  const before = starts.length > 0 ? `&before=${starts.at(-1)}` : "";
  const live = thread.status === "running" && !point && !before;
  const loaded = useLoaded<Point[]>(viewOf(id, `/points?limit=${PAGE}${before}`), live ? 5000 : undefined);
  const points = loaded.data;
  async function goTo({ to = "" }) {
    const typed = to.trim();
    location.hash = linkTo("threads", id, "past", /^[\d,]+$/.test(typed) ? `step:${typed.replaceAll(",", "")}` : typed);
  }
  return (
    <div class="columns past">
      <section class="card">
        <Form send={goTo}>
          <div class="row end">
            <Field name="to" label="Go to a step" placeholder="12, or milestone:ID" required />
            <button type="submit">Go</button>
          </div>
        </Form>
        {!points && <Pending {...loaded} />}
        <ul class="points">
          {points?.map((each) => (
            <li key={each.checkpoint}>
              <a
                href={linkTo("threads", id, "past", each.checkpoint)}
                aria-current={point === each.checkpoint || point === each.point}
                title={moment(each.at)}
              >
                <b>{each.point.replace(":", " ")}</b>{" "}
                <span class="quiet">
                  {exact(each.summary ?? (each.point === "step:0" ? "before any work" : "ended an attempt"))}
                </span>
              </a>
            </li>
          ))}
        </ul>
        <Pager
          labels={["Newer", "Older"]}
          back={before ? () => setStarts(starts.slice(0, -1)) : undefined}
          on={points?.length === PAGE ? () => setStarts([...starts, points.at(-1)?.checkpoint ?? ""]) : undefined}
        />
      </section>
      {point ? (
        <PointDetail key={point} thread={thread} at={point} />
      ) : (
        <p class="card quiet">Pick a point to see its prompt, its reply and its files, and to go back to it.</p>
      )}
    </div>
  );
}
