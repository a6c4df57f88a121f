import { withoutPlaceholders } from "../../status/titles.js";
import type { Overview } from "../../threads/views/thread.js";
import { moment, nameOf } from "../format.js";
import { Condition, isOver, needsPerson, progressOf, reasonOf } from "../parts/condition.js";
import { Fold, Pending, Prose, Title } from "../parts/text.js";
import { Refusal, viewOf } from "../state/client.js";
import { linkTo } from "../state/place.js";
import { useView } from "../state/queries.js";
import { Board, Racers, Turns } from "./board.js";
import { Changes } from "./changes.js";
import { LiveCharts } from "./charts.js";
import { Controls } from "./controls.js";
import { Decisions } from "./decisions.js";
import { JobFile } from "./job.js";
import { Latest, Log } from "./log.js";
import { Notes } from "./notes.js";
import { Past } from "./past.js";
import { PlanTree } from "./plan.js";
import { LiveReport } from "./report.js";
import { Rounds } from "./rounds.js";
import { Spend } from "./spend.js";
import { Tests } from "./tests.js";

const TABS = {
  "": "Now",
  items: "Items",
  changes: "Changes",
  log: "Log",
  past: "Time travel",
  report: "Report",
  job: "Job",
};

export function Thread({ id, tab = "", point }: { id: string; tab?: string; point?: string }) {
  const loaded = useView<Overview>(viewOf(id), 1000);
  const { data: thread, error } = loaded;
  if (!thread) return <Pending {...loaded} />;
  const hasTab = (key: string) =>
    (key !== "items" || thread.milestones.some(({ items }) => items)) && (key !== "job" || !thread.parent);
  return (
    <>
      {error instanceof Refusal && !error.isOffline && <Pending {...loaded} />}
      <Heading thread={thread} />
      <nav class="tabs" aria-label="Thread">
        {Object.entries(TABS).map(
          ([key, label]) =>
            hasTab(key) && (
              <a key={key} href={linkTo("threads", id, key)} aria-current={key === tab ? "page" : undefined}>
                {label}
              </a>
            ),
        )}
      </nav>
      {(tab === "" || tab === "items") && <Decisions thread={thread} />}
      {tab === "" && <Now thread={thread} />}
      {tab === "items" && <Board thread={thread} />}
      {tab === "changes" && <Changes thread={thread} />}
      {tab === "log" && <Log thread={thread} />}
      {tab === "past" && <Past thread={thread} point={point} />}
      {tab === "report" && <LiveReport key={thread.status} id={id} isRunning={thread.status === "running"} />}
      {tab === "job" && <JobFile thread={thread} />}
    </>
  );
}

const capitalized = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
const asSentence = (text: string) => (/[.?!]$/.test(text) ? text : `${text}.`);

function Heading({ thread }: { thread: Overview }) {
  const { outage, parent, follows, fork, workspace, branch } = thread;
  const relatives = [
    ...Object.entries({
      [thread.item ? "An item of" : "A racer of"]: parent,
      Follows: follows,
      "Forked from": fork?.parent,
    }),
    ...thread.followUps.map((other) => ["Followed up by", other]),
  ];
  return (
    <>
      <div class="heading">
        <Title prefix={needsPerson(thread) ? "◆ " : ""}>{thread.item ?? nameOf(thread)}</Title>
        <span role="status">
          <Condition of={thread} />
        </span>
        {thread.dry_run && <span class="badge">Dry run</span>}
        {!parent && <Controls thread={thread} />}
      </div>
      {/* A long goal scrolls, and the keyboard must reach it. */}
      <p class="goal" tabIndex={thread.goal.length > 200 || thread.goal.includes("\n") ? 0 : undefined}>
        {thread.goal}
      </p>
      {parent && (
        <p class="goal">
          <Prose text={withoutPlaceholders(thread.plan.map(({ title }) => title).join(", "))} />
        </p>
      )}
      <p class="quiet">
        <Prose
          text={[reasonOf(thread), isOver(thread) ? "" : capitalized(progressOf(thread))]
            .filter(Boolean)
            .map(asSentence)
            .join(" ")}
        />{" "}
        {thread.waiting[0]?.change && !parent && <a href={linkTo("threads", thread.thread, "job")}>Change the job</a>}
      </p>
      {thread.hasChangedCheck && (
        <p class="warning">
          The pass rests on a change to a check, which you accepted.{" "}
          <a href={linkTo("threads", thread.thread, "report")}>The report</a> has it.
        </p>
      )}
      <p class="quiet facts">
        {thread.agent && (
          <span>
            Agent: <b>{thread.agent}</b>
          </span>
        )}
        <span>
          Folder: <code>{workspace}</code>
        </span>
        {branch && (
          <span>
            Branch: <code>{branch}</code>
          </span>
        )}
        {relatives.map(
          ([label, other]) =>
            other && (
              <span key={other}>
                {label} <a href={linkTo("threads", other)}>thread {other.slice(0, 8)}</a>
              </span>
            ),
        )}
      </p>
      {thread.checkout && thread.checkout !== workspace && (
        <div class="quiet facts">
          <Fold summary="The latest work has not landed there">
            Until it lands, the work is in <code>{thread.checkout}</code>. To land it sooner, press Apply while the
            thread is stopped.
          </Fold>
        </div>
      )}
      {outage && (
        <p class="warning">
          <b>The provider has been failing since {moment(outage.since)}.</b> The next try is at{" "}
          {new Date(outage.next_try).toLocaleTimeString()}. Waiting uses none of the running time. {outage.problem}
        </p>
      )}
    </>
  );
}

function Now({ thread }: { thread: Overview }) {
  return (
    <div class="columns">
      <div>
        {thread.summary && (
          <section class="card">
            <h2>
              The model's closing words <span class="quiet">· nothing has checked these</span>
            </h2>
            <p class="lines">{thread.summary}</p>
          </section>
        )}
        <Racers thread={thread} />
        <Rounds thread={thread} />
        <Latest thread={thread} />
        <PlanTree thread={thread} />
        <Turns thread={thread} />
        <Tests thread={thread} />
        <Notes thread={thread} />
      </div>
      <div>
        <Spend thread={thread} />
        {!thread.parent && <LiveCharts thread={thread} />}
      </div>
    </div>
  );
}
