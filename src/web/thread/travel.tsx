import type { PointView } from "../../threads/views/points.js";
import type { Overview } from "../../threads/views/thread.js";
import { plural } from "../format.js";
import { Ask } from "../parts/buttons.js";
import { Field, MAX_NOTE } from "../parts/fields.js";
import type { Values } from "../parts/form.js";
import { Block } from "../parts/text.js";
import { apiOf, post } from "../state/client.js";
import { go, linkTo } from "../state/place.js";

/** Fork and rewind, each with what it leaves done and what it loses. */
export function Travel({ thread, view, label }: { thread: Overview; view: PointView; label: string }) {
  const { later, laterNotes } = view;
  const named = <b>{thread.name ?? thread.thread.slice(0, 8)}</b>;
  const travel =
    (operation: string) =>
    async ({ name, note }: Values, key: string) => {
      const body = { point: view.point ?? view.checkpoint, name };
      const went = await post<Overview>(apiOf(thread.thread, `/${operation}`), body, key);
      if (note) await post(apiOf(went.thread, "/steering"), { text: note });
      go(linkTo("threads", went.thread));
    };
  const all = {
    count: later.irreversible.count + later.reversible.count,
    some: [...later.irreversible.some, ...later.reversible.some],
  };
  const notes = (
    <>
      {laterNotes.length > 0 && (
        <div class="warning">
          <Listed
            title={`The model will no longer have ${plural(laterNotes.length, "later note")} of yours:`}
            count={0}
            some={laterNotes}
          />
        </div>
      )}
      <Field name="note" label="A note for the model, from there on" rows={2} most={MAX_NOTE} />
    </>
  );
  return (
    <div class="row controls">
      <Ask
        label="Fork…"
        title={`Fork from ${label}`}
        confirm="Fork"
        send={travel("fork")}
        done="This is the fork. It is paused."
      >
        <p>A new, paused thread starts from here, in a folder of its own. Thread {named} is left as it is.</p>
        <StaysDone {...all} />
        <Field name="name" label="Name of the fork" most={200} />
        {notes}
      </Ask>
      <Ask
        label="Rewind…"
        title={`Rewind to ${label}`}
        confirm="Rewind"
        danger
        send={travel("rewind")}
        done={`Rewound to ${label}.`}
      >
        <p>
          The plan, the conversation and the files of thread {named} go back, and it is paused. The report says how to
          recover the files that this replaces.
        </p>
        {thread.status === "running" && <p class="error">It is running. Pause it first.</p>}
        <StaysDone {...later.irreversible} />
        {later.reversible.count > 0 && (
          <Listed title={`${plural(later.reversible.count, "action")} will be undone:`} {...later.reversible} />
        )}
        {notes}
      </Ask>
    </div>
  );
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
      <Block>{[...some, ...(count > some.length ? [`and ${count - some.length} more`] : [])].join("\n")}</Block>
    </>
  );
}
