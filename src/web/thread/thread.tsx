import type { Overview } from "../../threads/views/thread.js";
import { linkTo, useLoaded, viewOf } from "../api.js";
import { nameOf } from "../format.js";
import { Condition, isOver, needsPerson, progressOf, reasonOf } from "../parts/condition.js";
import { Pending, Title } from "../parts/text.js";
import { LiveCharts } from "./charts.js";
import { Controls, Steering } from "./controls.js";
import { Decisions } from "./decisions.js";
import { Latest, Log } from "./log.js";
import { Past } from "./past.js";
import { PlanTree } from "./plan.js";
import { LiveReport } from "./report.js";
import { Spend } from "./spend.js";

const TABS = { "": "Now", log: "Log", past: "Time travel", report: "Report" };

export function Thread({ id, tab = "", point }: { id: string; tab?: string; point?: string }) {
  const loaded = useLoaded<Overview>(viewOf(id), 1000);
  const thread = loaded.data;
  if (!thread) return <Pending {...loaded} />;
  return (
    <>
      {loaded.error && <Pending {...loaded} />}
      <div class="heading">
        <Title prefix={needsPerson(thread) ? "◆ " : ""}>{nameOf(thread)}</Title>
        <span role="status">
          <Condition of={thread} />
        </span>
        {thread.dry_run && <span class="badge">Dry run</span>}
        <Controls thread={thread} />
      </div>
      <p class="goal">{thread.goal}</p>
      <p class="quiet">
        {[reasonOf(thread), !isOver(thread) && capitalized(progressOf(thread))].filter(Boolean).join(" ")}
      </p>
      <nav class="tabs" aria-label="Thread">
        {Object.entries(TABS).map(([key, label]) => (
          <a key={key} href={linkTo("threads", id, key)} aria-current={key === tab ? "page" : undefined}>
            {label}
          </a>
        ))}
      </nav>
      {tab === "" && <Now thread={thread} />}
      {tab === "log" && <Log id={id} />}
      {tab === "past" && <Past thread={thread} point={point} />}
      {tab === "report" && <LiveReport key={thread.status} id={id} />}
    </>
  );
}

const capitalized = (text: string) => `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;

function Now({ thread }: { thread: Overview }) {
  return (
    <>
      <Decisions thread={thread} />
      <div class="columns">
        <div>
          <Latest thread={thread} />
          <PlanTree thread={thread} />
          <Steering thread={thread} />
        </div>
        <div>
          <Spend thread={thread} />
          <LiveCharts thread={thread} />
        </div>
      </div>
    </>
  );
}
