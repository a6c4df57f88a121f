import { useState } from "preact/hooks";
import type { Logged, Picture } from "../../db/entries.js";
import type { Overview } from "../../threads/views/thread.js";
import { apiOf, useLoaded, viewOf } from "../api.js";
import { clock, count, exact, moment } from "../format.js";
import { Fold, Pager, Pending } from "../parts/text.js";

const PAGE = 100;

export function Log({ id }: { id: string }) {
  const [starts, setStarts] = useState<number[]>([]);
  const before = starts.length > 0 ? `&before=${starts.at(-1)}` : "";
  const loaded = useLoaded<Logged[]>(apiOf(id, `/logs?last=true&limit=${PAGE}${before}`), before ? undefined : 2000);
  const lines = loaded.data;
  if (!lines) return <Pending {...loaded} />;
  return (
    <section class="card">
      <h2>Log, newest first</h2>
      <Lines thread={id} lines={lines.toReversed()} />
      <Pager
        labels={["Newer", "Older"]}
        back={before ? () => setStarts(starts.slice(0, -1)) : undefined}
        on={lines.length === PAGE ? () => setStarts([...starts, lines[0]?.id ?? 0]) : undefined}
      />
    </section>
  );
}

export function Latest({ thread }: { thread: Overview }) {
  const loaded = useLoaded<Logged[]>(apiOf(thread.thread, "/logs?last=true&limit=5"), 1000);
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

export function Lines({ thread, lines }: { thread: string; lines: Logged[] }) {
  if (lines.length === 0) return <p class="quiet">Nothing has happened yet.</p>;
  return (
    <ol class="log">
      {lines.map((line) => {
        const [label, text] = partsOf(line);
        const failed =
          line.kind === "result" ? !line.ok : ["check_failed", "crash", "tampering", "setback"].includes(line.kind);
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
          <li key={line.id}>
            <Fold summary={summary} text={text} />
            {line.kind === "result" &&
              line.pictures?.map((picture) => <Shown key={picture.id} thread={thread} picture={picture} />)}
          </li>
        );
      })}
    </ol>
  );
}

/** It is loaded as data, as an image's own request would not carry the token. */
function Shown({ thread, picture: { id, mime, width, height } }: { thread: string; picture: Picture }) {
  const loaded = useLoaded<{ base64: string }>(viewOf(thread, `/picture?id=${id}`));
  if (!loaded.data) return <Pending {...loaded} />;
  const alt = `A picture that a tool returned, ${width} by ${height} pixels`;
  return <img src={`data:${mime};base64,${loaded.data.base64}`} width={width} height={height} alt={alt} />;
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
