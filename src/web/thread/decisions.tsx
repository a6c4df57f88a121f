import type { Decision } from "../../status/decisions.js";
import type { Overview } from "../../threads/views/thread.js";
import { apiOf, request } from "../api.js";
import { exact } from "../format.js";
import { Ask, Field, Form } from "../parts/form.js";
import { Actions } from "./actions.js";
import { Proposal } from "./proposal.js";

export type WaitingEntry = Overview["waiting"][number];
export type Decide = (decision: Decision) => Promise<unknown>;

const TITLES = {
  plan: "Approve this plan?",
  milestone: "Approve this milestone?",
  action: "Approve before it acts",
  question: "It has a question",
  in_doubt: "Did this happen?",
  files: "Are these changes yours?",
  stuck: "It is stuck",
};

/** Every decision names the id that was on the screen, so a late or second click cannot settle the next thing. */
export function Decisions({ thread }: { thread: Overview }) {
  const [first] = thread.waiting;
  if (!first || first.kind === "stopped") return null;
  const decide: Decide = (decision) => request(apiOf(thread.thread, "/decisions"), { ...decision, by: "the page" });
  return (
    <section class="card decision" aria-label="Decision">
      <h2>{TITLES[first.kind]}</h2>
      {first.kind === "action" ? (
        <Actions entries={thread.waiting} decide={decide} />
      ) : (
        <div key={first.id}>
          <Subject entry={first} thread={thread} />
          <Choices entry={first} decide={decide} />
        </div>
      )}
    </section>
  );
}

function Subject({ entry, thread }: { entry: WaitingEntry; thread: Overview }) {
  if (entry.kind === "plan" && thread.proposal)
    return <Proposal {...thread.proposal} first={thread.plan.length === 0} />;
  return <p class="lines">{entry.tool ? exact(entry.text) : entry.text}</p>;
}

function Choices({ entry: { id, kind, undo }, decide }: { entry: WaitingEntry; decide: Decide }) {
  const button = (decision: Decision["decision"], label: string, primary = false) => (
    <Form send={() => decide({ id, decision })}>
      <button type="submit" class={primary ? "primary" : undefined}>
        {label}
      </button>
    </Form>
  );
  if (kind === "in_doubt") {
    return (
      <div class="row">
        {button("happened", "It happened")}
        {button("not_happened", "It did not happen: try again")}
        {undo && button("reject", "Leave the action in place")}
      </div>
    );
  }
  if (kind === "files") {
    return (
      <div class="row">
        {button("approve", "Keep them as they are", true)}
        {button("reject", "Undo them")}
      </div>
    );
  }
  if (kind === "question" || kind === "stuck") {
    return (
      <>
        <Form send={({ text }) => decide({ id, decision: "answer", text })}>
          <Field name="text" label={kind === "stuck" ? "A hint" : "Your answer"} rows={3} required />
          <button type="submit" class="primary">
            {kind === "stuck" ? "Try again with this hint" : "Answer"}
          </button>
        </Form>
        <div class="row">
          {kind === "stuck" ? button("approve", "Try again as it is") : button("reject", "Decline to answer")}
        </div>
      </>
    );
  }
  return (
    <div class="row">
      {button("approve", "Approve", true)}
      <Ask
        label="Send it back…"
        title="Send it back"
        confirm="Send it back"
        send={({ text }) => decide({ id, decision: "reject", text })}
      >
        <Field name="text" label="What should be different?" rows={3} required />
      </Ask>
    </div>
  );
}
