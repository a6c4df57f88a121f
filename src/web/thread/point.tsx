import { useEffect, useRef } from "preact/hooks";
import type { PlainMessage } from "../../models/plain-messages.js";
import type { PointView } from "../../threads/views/points.js";
import type { Overview } from "../../threads/views/thread.js";
import { apiOf, linkTo, request, useLoaded, viewOf } from "../api.js";
import { plural } from "../format.js";
import { Ask, Field } from "../parts/form.js";
import { Fold, Pending } from "../parts/text.js";
import { Lines } from "./log.js";

export function PointDetail({ thread, at }: { thread: Overview; at: string }) {
  const path = viewOf(thread.thread, `/point?at=${encodeURIComponent(at)}`);
  // The point is read again now and then, as its list of later actions grows while the thread works.
  const loaded = useLoaded<PointView>(path, thread.status === "running" ? 5000 : undefined);
  const heading = useRef<HTMLHeadingElement>(null);
  const view = loaded.data;
  useEffect(() => view && heading.current?.focus(), [view?.checkpoint]);
  if (!view)
    return (
      <div class="card">
        <Pending {...loaded} />
      </div>
    );

  const { point, later, prompt, diff } = view;
  const label = point?.replace(":", " ") ?? "this checkpoint";
  async function travel(operation: string, name?: string) {
    const went = await request<Overview>(apiOf(thread.thread, `/${operation}`), {
      point: point ?? view?.checkpoint,
      name,
    });
    location.hash = linkTo("threads", went.thread);
  }
  const stays = {
    count: later.irreversible.count + later.reversible.count,
    some: [...later.irreversible.some, ...later.reversible.some],
  };
  return (
    <section class="card">
      <div class="heading">
        <h2 ref={heading} tabIndex={-1}>
          After {label}
        </h2>
        <div class="row controls">
          <Ask label="Fork…" title={`Fork from ${label}`} confirm="Fork" send={({ name }) => travel("fork", name)}>
            <p>A new, paused thread starts from here, in a folder of its own. This one is left as it is.</p>
            <StaysDone {...stays} />
            <Field name="name" label="Name of the fork" />
          </Ask>
          <Ask label="Rewind…" title={`Rewind to ${label}`} confirm="Rewind" danger send={() => travel("rewind")}>
            <p>
              The plan, the conversation and the files go back, and the thread is paused. The report says how to recover
              the files that this replaces.
            </p>
            {thread.status === "running" && <p class="error">It is running. Pause it first.</p>}
            <StaysDone {...later.irreversible} />
            {later.reversible.count > 0 && (
              <Listed title={`${plural(later.reversible.count, "action")} will be undone:`} {...later.reversible} />
            )}
          </Ask>
        </div>
      </div>
      <h3>The reply, and what came of it</h3>
      <Lines thread={thread.thread} lines={view.since} />
      <h3>{view.spans}</h3>
      {diff.patch ? <Patch patch={diff.patch} /> : <p class="quiet">None.</p>}
      <h3>The prompt</h3>
      {!prompt && <p class="quiet">No model had been called on this part of the work.</p>}
      <ol class="log prompt">
        {prompt?.messages.map((message, index) => (
          <li key={index}>
            <Fold
              summary={
                <>
                  <b>{message.role}</b>
                  <span>{textOf(message).slice(0, 300)}</span>
                </>
              }
              text={textOf(message)}
            />
          </li>
        ))}
        {prompt && (
          <li>
            <Fold
              summary={
                <>
                  <b>tools</b>
                  <span>{prompt.tools.map(({ name }) => name).join(", ")}</span>
                </>
              }
              text={JSON.stringify(prompt.tools, null, 2)}
            />
          </li>
        )}
      </ol>
    </section>
  );
}

function textOf(message: PlainMessage): string {
  const calls = message.role === "assistant" ? (message.tool_calls ?? []) : [];
  return [message.content, ...calls.map((call) => `${call.function.name} ${call.function.arguments}`)]
    .filter(Boolean)
    .join("\n");
}

type Some = PointView["later"]["reversible"];

function StaysDone(later: Some) {
  return (
    <div class="warning">
      {later.count > 0 && (
        <Listed title={`${plural(later.count, "later action")} will stay done, and not be made again:`} {...later} />
      )}
      <p>
        What was spent stays spent. Nothing that a command did over the network, or without a sandbox, is taken back.
      </p>
    </div>
  );
}

function Listed({ title, count, some }: Some & { title: string }) {
  return (
    <>
      <p>
        <b>{title}</b>
      </p>
      <pre>{[...some, ...(count > some.length ? [`and ${count - some.length} more`] : [])].join("\n")}</pre>
    </>
  );
}

function classOfPatchLine(line: string): string {
  if (/^(diff --git|\+\+\+ |--- |index |@@|(new|deleted) file)/.test(line)) return "quiet";
  if (line.startsWith("+")) return "added";
  return line.startsWith("-") ? "removed" : "";
}

function Patch({ patch }: { patch: string }) {
  return (
    <pre class="patch">
      {patch
        .trimEnd()
        .split("\n")
        .map((line, index) => (
          <span key={index} class={classOfPatchLine(line)}>
            {line}
          </span>
        ))}
    </pre>
  );
}
