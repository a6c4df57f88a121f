import { useState } from "preact/hooks";
import { SHORTENED } from "../../base/shortened.js";
import type { Logged, Picture } from "../../db/entries.js";
import type { Hit } from "../../db/log-search.js";
import type { Overview } from "../../threads/views/thread.js";
import { clock, count, exact, moment, plural } from "../format.js";
import { Search, useOlderPages } from "../parts/navigation.js";
import { Block, Fold, Pending, Prose } from "../parts/text.js";
import { apiOf, viewOf } from "../state/client.js";
import { goWith, linkTo, usePlace } from "../state/place.js";
import { useView } from "../state/queries.js";

const PAGE = 100;

export function Log({ thread }: { thread: Overview }) {
  const { search, order } = usePlace().query;
  const isOldestFirst = order === "oldest";
  const { before: from, pager } = useOlderPages(isOldestFirst ? ["Older", "Newer"] : undefined);
  const page = isOldestFirst ? { after: from } : { last: true, before: from };
  const path = apiOf(thread.thread, "/logs", { ...page, limit: PAGE, grep: search });
  const loaded = useView<Hit[]>(path, search || (from && !isOldestFirst) ? undefined : 2000);
  const lines = isOldestFirst ? loaded.data : loaded.data?.toReversed();
  const isLastPage = lines !== undefined && lines.length < PAGE;
  const isAtStart = isOldestFirst ? !from : isLastPage;
  return (
    <section class="card">
      <div class="heading">
        <h2>Log, {isOldestFirst ? "oldest" : "newest"} first</h2>
        <div class="row controls">
          <button
            type="button"
            onClick={() => goWith({ order: isOldestFirst ? undefined : "oldest", before: undefined })}
          >
            Go to the {isOldestFirst ? "end" : "start"}
          </button>
          <Search label="Text, letter for letter" />
        </div>
      </div>
      {!lines && <Pending {...loaded} />}
      {lines && (
        <Lines
          key={path}
          thread={thread.thread}
          lines={lines}
          search={search}
          none={search && "No line holds this text."}
        />
      )}
      {isAtStart && thread.fork && (
        <p class="quiet">
          What came before the fork is in <a href={linkTo("threads", thread.fork.parent, "log")}>its parent's log</a>.
        </p>
      )}
      {pager(isLastPage ? undefined : lines?.at(-1)?.id)}
    </section>
  );
}

export function Latest({ thread }: { thread: Overview }) {
  const loaded = useView<Logged[]>(apiOf(thread.thread, "/logs", { last: true, limit: 5 }), 1000);
  // After a rewind, the thread stands at an earlier step than the last that it has paid for.
  const step =
    thread.status === "paused" && thread.head?.startsWith("step:") ? Number(thread.head.slice(5)) : thread.steps;
  const current = thread.plan.findLast(({ status }) => status === "active");
  return (
    <section class="card">
      <h2>
        {step > 0 ? `Step ${count(step)}` : "Starting"}
        {current && <span class="quiet"> · on {current.id}</span>}
      </h2>
      {loaded.data ? <Lines thread={thread.thread} lines={loaded.data} /> : <Pending {...loaded} />}
    </section>
  );
}

/** While a line is open the list stands still, so that the line neither moves nor drops out. */
export function Lines({
  thread,
  lines: latest,
  none,
  search,
}: {
  thread: string;
  lines: Hit[];
  none?: string;
  search?: string;
}) {
  const [held, setHeld] = useState<{ lines: Hit[]; open: number[] }>();
  const lines = held?.lines ?? latest;
  if (lines.length === 0) return <p class="quiet">{none ?? "Nothing has happened yet."}</p>;
  function toggled(id: number, isOpen: boolean) {
    const open = [...(held?.open ?? []).filter((other) => other !== id), ...(isOpen ? [id] : [])];
    setHeld(open.length > 0 ? { lines, open } : undefined);
  }
  return (
    <>
      <ol class="log">
        {lines.map((line) => (
          <li key={line.id}>
            <Line thread={thread} line={line} onToggle={(isOpen) => toggled(line.id, isOpen)} />
            {search && <Found thread={thread} line={line} text={search} />}
          </li>
        ))}
      </ol>
      {latest.some(({ id }) => !lines.some((line) => line.id === id)) && (
        <p class="warning newer">There are newer lines. They are shown when you close the open ones.</p>
      )}
    </>
  );
}

function Found({ thread, line: { found }, text }: { thread: string; line: Hit; text: string }) {
  const { step, lines = [], total = 0 } = found ?? {};
  return (
    <div class="found">
      {lines.map((each, index) => (
        <p key={index} class="code">
          {each
            .split(text)
            .flatMap((part, at) => (at > 0 ? [<mark key={at}>{exact(text)}</mark>, exact(part)] : exact(part)))}
        </p>
      ))}
      {total > lines.length && <span class="quiet">and {plural(total - lines.length, "more line")} </span>}
      {step !== undefined && <a href={linkTo("threads", thread, "past", `step:${step}`)}>In step {count(step)}</a>}
    </div>
  );
}

function Line({ thread, line, onToggle }: { thread: string; line: Logged; onToggle(isOpen: boolean): void }) {
  const [label, text] = partsOf(line);
  const failed =
    line.kind === "result" ? !line.ok : ["check_failed", "crash", "tampering", "setback"].includes(line.kind);
  const [footer = "", output] = SHORTENED.exec(text) ?? [];
  const start = exact(text.slice(0, 300));
  // Only in Longhaul's own words do backticks mark code.
  const isVerbatim = line.kind === "reply" || line.kind === "result";
  const summary = (
    <>
      <time dateTime={line.at} title={moment(line.at)}>
        {clock(line.at)}
      </time>
      <b class={failed ? "bad" : undefined}>{label}</b>
      <span>{isVerbatim ? start : <Prose text={start} />}</span>
    </>
  );
  return (
    <>
      <Fold summary={summary} onToggle={onToggle}>
        {output && line.kind === "result" ? (
          <WholeOutput thread={thread} id={output} />
        ) : (
          <Block>{text.replace(footer, "")}</Block>
        )}
        {line.kind === "reply" && line.role === "executor" && (
          <a href={linkTo("threads", thread, "past", `step:${line.step}`)}>This step's prompt and files</a>
        )}
      </Fold>
      {line.kind === "result" &&
        line.pictures?.map((picture) => <Shown key={picture.id} thread={thread} picture={picture} />)}
    </>
  );
}

function WholeOutput({ thread, id }: { thread: string; id: string }) {
  const loaded = useView<string>(viewOf(thread, "/output", { id }), "never");
  return loaded.data === undefined ? <Pending {...loaded} /> : <Block>{loaded.data}</Block>;
}

/** It is loaded as data, as an image's own request would not carry the token. */
function Shown({ thread, picture: { id, mime, width, height } }: { thread: string; picture: Picture }) {
  const loaded = useView<string>(viewOf(thread, "/output", { id }), "never");
  if (!loaded.data) return <Pending {...loaded} />;
  const alt = `A picture that a tool returned, ${width} by ${height} pixels`;
  return <img src={`data:${mime};base64,${loaded.data}`} width={width} height={height} alt={alt} />;
}

function partsOf(line: Logged): [label: string, text: string] {
  if (line.kind === "result") return [line.ok ? "result" : "error", line.text || "(no output)"];
  if (line.kind === "note") return ["told", line.text];
  if (line.kind === "reply") {
    const calls = line.calls.map(({ name, args }) => `${name} ${args}`);
    return [
      line.role === "executor" ? `step ${line.step}` : line.role,
      [line.text, ...calls].filter(Boolean).join("\n"),
    ];
  }
  // `verified` and `opinion` events keep a digest in `detail`.
  const detail = line.kind === "verified" || line.kind === "opinion" ? undefined : line.detail;
  return [line.kind.replace("check_", "").replace("_", " "), [line.text, detail].filter(Boolean).join("\n")];
}
