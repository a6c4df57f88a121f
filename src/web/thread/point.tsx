import { useEffect, useRef } from "preact/hooks";
import type { PlainMessage } from "../../models/plain-messages.js";
import type { PointView } from "../../threads/views/points.js";
import type { Overview } from "../../threads/views/thread.js";
import { Block, Fold, Pending } from "../parts/text.js";
import { viewOf } from "../state/client.js";
import { linkTo } from "../state/place.js";
import { useView } from "../state/queries.js";
import { Files } from "./files.js";
import { Lines } from "./log.js";
import { Travel } from "./travel.js";

export function PointDetail({ thread, at }: { thread: Overview; at: string }) {
  // The point is read again now and then, as its list of later actions grows while the thread works.
  const loaded = useView<PointView>(
    viewOf(thread.thread, "/point", { at }),
    thread.status === "running" ? 5000 : undefined,
  );
  const heading = useRef<HTMLHeadingElement>(null);
  const view = loaded.data;
  useEffect(() => view && heading.current?.focus(), [view?.checkpoint]);
  if (!view)
    return (
      <div class="card">
        <Pending {...loaded} />
      </div>
    );

  const { point, prompt, files, around } = view;
  const linkToPoint = (checkpoint: string) => linkTo("threads", thread.thread, "past", checkpoint);
  const label = point?.replace(":", " ") ?? "this checkpoint";
  return (
    <section class="card point">
      <div class="heading">
        <h2 ref={heading} tabIndex={-1}>
          After {label}
        </h2>
        {!thread.parent && <Travel thread={thread} view={view} label={label} />}
      </div>
      <p class="row">
        {around.earlier && (
          <a href={linkToPoint(around.earlier.checkpoint)}>
            ← Just before it: {around.earlier.point.replace(":", " ")}
          </a>
        )}
        {around.later && (
          <a href={linkToPoint(around.later.checkpoint)}>Next: {around.later.point.replace(":", " ")} →</a>
        )}
      </p>
      <h3>The reply, and what came of it</h3>
      <Lines thread={thread.thread} lines={view.since} />
      <h3>{view.spans}</h3>
      {files && <Files thread={thread} span={files} />}
      <h3>The prompt</h3>
      {!prompt && <p class="quiet">No model had been called on this part of the work.</p>}
      {prompt && (
        <ol class="log prompt">
          {prompt.messages.map((message, index) => (
            <Part key={index} label={message.role} start={textOf(message).slice(0, 300)} text={textOf(message)} />
          ))}
          <Part
            label="tools"
            start={prompt.tools.map(({ name }) => name).join(", ")}
            text={JSON.stringify(prompt.tools, null, 2)}
          />
        </ol>
      )}
    </section>
  );
}

function Part({ label, start, text }: Record<"label" | "start" | "text", string>) {
  const summary = (
    <>
      <b>{label}</b>
      <span>{start}</span>
    </>
  );
  return (
    <li>
      <Fold summary={summary}>
        <Block>{text}</Block>
      </Fold>
    </li>
  );
}

function textOf(message: PlainMessage): string {
  const calls = message.role === "assistant" ? (message.tool_calls ?? []) : [];
  return [message.content, ...calls.map((call) => `${call.function.name} ${call.function.arguments}`)]
    .filter(Boolean)
    .join("\n");
}
