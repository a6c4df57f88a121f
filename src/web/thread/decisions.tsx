import type { Decision } from "../../status/decisions.js";
import type { Overview } from "../../threads/views/thread.js";
import { exact } from "../format.js";
import { Ask, Do, Settled } from "../parts/buttons.js";
import { Field, MAX_NOTE, Submit, type Tone } from "../parts/fields.js";
import { Form } from "../parts/form.js";
import { Patch } from "../parts/patch.js";
import { Prose } from "../parts/text.js";
import { apiOf, post } from "../state/client.js";
import { Actions, DecidedActions } from "./actions.js";
import { Proposal } from "./proposal.js";

type Entry = Overview["waiting"][number];

/** All that waits for the owner. Each decision names the id that was on the screen, so a late click cannot settle the next thing. */
export function Decisions({ thread }: { thread: Overview }) {
  const others = thread.waiting.filter(({ kind }) => kind !== "action" && kind !== "stopped");
  const decided = thread.actions.filter(({ isFinal }) => isFinal);
  return (
    <>
      {thread.actions.length > decided.length && <Actions thread={thread} />}
      {decided.length > 0 && <DecidedActions actions={decided} />}
      {others.map((entry) => (
        <section key={entry.id} class="card decision" aria-label={`Decision ${entry.id}`}>
          <h2>
            {titleOf(entry)} {entry.item && <span class="quiet">· for {entry.item}</span>}
          </h2>
          <Subject entry={entry} thread={thread} />
          <Choices entry={entry} thread={thread.thread} />
        </section>
      ))}
    </>
  );
}

function titleOf({ kind, undo, patch, opinion }: Entry): string {
  if (undo) return "Has this been undone?";
  if (patch !== undefined) return "Accept this change to a check?";
  if (opinion !== undefined) return "A check that only you can make";
  const titles: Partial<Record<Entry["kind"], string>> = {
    plan: "Approve this plan?",
    milestone: "Approve this milestone?",
    question: "It has a question",
    in_doubt: "Did this happen?",
    branch: "Land the work on another branch?",
    access: "Allow this?",
    dispute: "Drop this check of the planner's?",
    stuck: "It is stuck",
  };
  return titles[kind] ?? "";
}

function Subject({ entry: { kind, text, tool, patch }, thread }: { entry: Entry; thread: Overview }) {
  if (kind === "plan" && thread.proposal) return <Proposal {...thread.proposal} />;
  // What is to be allowed, or may have been done, is shown character for character.
  if (!patch) return <p class="lines">{tool || kind === "access" ? exact(text) : <Prose text={text} />}</p>;
  return (
    <>
      <p class="lines">
        <Prose text={text.replace(patch, "").trim()} />
      </p>
      <Patch patch={patch} named />
    </>
  );
}

function Choices({ entry: { id, kind, undo, patch }, thread }: { entry: Entry; thread: string }) {
  const decide = (decision: Decision["decision"], text?: string) =>
    post(apiOf(thread, "/decisions"), { id, decision, text, by: "the page" });
  const button = (decision: Decision["decision"], label: string, tone?: Tone, done = `Recorded: ${label}.`) => (
    <Do send={() => decide(decision)} tone={tone} done={done}>
      {label}
    </Do>
  );
  if (kind === "in_doubt") {
    return (
      <Settled on={id}>
        {button("happened", undo ? "It has been undone" : "It happened")}
        {button("not_happened", undo ? "It has not: try to undo it again" : "It did not happen: try again")}
        {undo && button("reject", "Leave the action in place")}
      </Settled>
    );
  }
  if (kind === "branch")
    return <Settled on={id}>{button("approve", "Land it on what is checked out", "primary")}</Settled>;
  if (kind === "access") {
    return (
      <Settled on={id}>
        {button("approve", "Allow it", undefined, "You allowed it, for the rest of this thread.")}
        <Ask
          label="Refuse…"
          title="Refuse this request"
          confirm="Refuse it"
          send={({ text }) => decide("reject", text)}
          done="You refused it."
          fleeting
        >
          <Field name="text" label="Why? The model is told." rows={2} most={MAX_NOTE} />
        </Ask>
      </Settled>
    );
  }
  if (kind === "question" || kind === "stuck") {
    const isStuck = kind === "stuck";
    return (
      <>
        <Form
          send={({ text }) => decide("answer", text)}
          draft={`${thread} answer ${id}`}
          done="Your words are recorded."
          fleeting
        >
          <Field name="text" label={isStuck ? "A hint" : "Your answer"} rows={3} required most={MAX_NOTE} />
          <Submit tone="primary">{isStuck ? "Try again with this hint" : "Answer"}</Submit>
        </Form>
        <Settled on={id}>
          {isStuck ? button("approve", "Try again as it is") : button("reject", "Decline to answer")}
        </Settled>
      </>
    );
  }
  // The notice may still show when a payment comes up for approval, so it says what was approved.
  const approved = `You approved that ${kind}.`;
  return (
    <Settled on={id}>
      {patch === undefined ? button("approve", "Approve", "primary", approved) : button("approve", "Accept the change")}
      <Ask
        label="Send it back…"
        title="Send it back"
        confirm="Send it back"
        send={({ text }) => decide("reject", text)}
        done="It has been sent back."
        fleeting
      >
        <Field name="text" label="What should be different?" rows={3} required most={MAX_NOTE} />
      </Ask>
    </Settled>
  );
}
