import { useState } from "preact/hooks";
import type { Logged, Picture } from "../../db/entries.js";
import type { Overview } from "../../threads/views/thread.js";
import { clock, count, exact, moment } from "../format.js";
import { Search, useOlderPages } from "../parts/navigation.js";
import { Block, Fold, Pending } from "../parts/text.js";
import { apiOf, viewOf } from "../state/client.js";
import { linkTo, usePlace } from "../state/place.js";
import { useView } from "../state/queries.js";

const PAGE = 100;
/** How a shortened result ends. It tells the model where the rest is. */
const SHORTENED = /\n\[Shortened\. To page through all \d+ lines, call read_file with path "result:(\d+)"\.\]/;

export function Log({ thread }: { thread: Overview }) {
  const { search } = usePlace().query;
  const { before, pager } = useOlderPages();
  const path = apiOf(thread.thread, "/logs", { last: true, limit: PAGE, before, grep: search });
  const loaded = useView<Logged[]>(path, before || search ? undefined : 2000);
  const lines = loaded.data;
  const isAtStart = lines !== undefined && lines.length < PAGE;
  return (
    <section class="card">
      <div class="heading">
        <h2>Log, newest first</h2>
        <div class="controls">
          <Search label="Text, letter for letter" />
        </div>
      </div>
      {!lines && <Pending {...loaded} />}
      {lines && (
        <Lines
          key={path}
          thread={thread.thread}
          lines={lines.toReversed()}
          none={search && "No line holds this text."}
        />
      )}
      {isAtStart && thread.fork && (
        <p class="quiet">
          What came before the fork is in <a href={linkTo("threads", thread.fork.parent, "log")}>its parent's log</a>.
        </p>
      )}
      {pager(isAtStart ? undefined : lines?.[0]?.id)}
    </section>
  );
}

export function Latest({ thread }: { thread: Overview }) {
  const loaded = useView<Logged[]>(apiOf(thread.thread, "/logs", { last: true, limit: 5 }), 1000);
  const current = thread.plan.findLast(({ status }) => status === "active");
  return (
    <section class="card">
      <h2>
        {thread.steps > 0 ? `Step ${count(thread.steps)}` : "Starting"}
        {current && <span class="quiet"> · on {current.id}</span>}
      </h2>
      {loaded.data ? <Lines thread={thread.thread} lines={loaded.data} /> : <Pending {...loaded} />}
    </section>
  );
}

/** While a line is open the list stands still, so that the line neither moves nor drops out. */
export function Lines({ thread, lines: latest, none }: { thread: string; lines: Logged[]; none?: string }) {
  const [held, setHeld] = useState<{ lines: Logged[]; open: number[] }>();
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
          </li>
        ))}
      </ol>
      {lines !== latest && <p class="quiet">There are newer lines. They are shown when you close the open ones.</p>}
    </>
  );
}

function Line({ thread, line, onToggle }: { thread: string; line: Logged; onToggle(isOpen: boolean): void }) {
  const [label, text] = partsOf(line);
  const failed =
    line.kind === "result" ? !line.ok : ["check_failed", "crash", "tampering", "setback"].includes(line.kind);
  const [footer = "", output] = SHORTENED.exec(text) ?? [];
  const summary = (
    <>
      <time dateTime={line.at} title={moment(line.at)}>
        {clock(line.at)}
      </time>
      <b class={failed ? "bad" : undefined}>{label}</b>
      <span>{exact(text.slice(0, 300))}</span>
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
  if (line.kind === "result") return [line.ok ? "result" : "error", line.text];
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
