import type { Overview } from "../../threads/views/thread.js";
import { readDeadline } from "../deadline.js";
import { bareAmount, plural } from "../format.js";
import { Ask, Do } from "../parts/buttons.js";
import { isOver } from "../parts/condition.js";
import { Field, Tick } from "../parts/fields.js";
import type { Values } from "../parts/form.js";
import { apiOf, post } from "../state/client.js";
import { notify } from "../state/notices.js";
import { go, linkTo } from "../state/place.js";

const BUDGETS = { cost: "Cost", tokens: "Tokens", steps: "Steps", time: "Running time", deadline: "Deadline" };

export function Controls({ thread }: { thread: Overview }) {
  const operate = (operation: string, body = {}) => post(apiOf(thread.thread, `/${operation}`), body);
  const { status, pending } = thread;
  const isActive = status === "running" || status === "sleeping";
  const [raised, suggestion] = thread.waiting[0]?.raise?.split("=") ?? [];
  const raise = ({ cost, deadline, ...totals }: Values) =>
    operate("resume", {
      budget: { ...totals, cost: bareAmount(cost, thread.budget.currency), deadline: readDeadline(deadline) },
    });
  if (isOver(thread)) return <FollowUp thread={thread} />;
  return (
    <div class="row controls">
      {isActive && pending.hold && (
        <span class="badge halted" role="status">
          {pending.hold === "pause" ? "Pausing after the call in flight" : "Being cancelled"}
        </span>
      )}
      {isActive && !pending.hold && <Do send={() => operate("pause")}>Pause</Do>}
      {!isActive && status !== "needs_human" && !raised && (
        <Do send={() => operate("resume")} tone="primary" done="It goes on.">
          Resume
        </Do>
      )}
      {status !== "running" && (
        <Ask
          primary={Boolean(raised)}
          label="Raise a budget…"
          title="Raise a budget"
          confirm="Save and resume"
          send={raise}
          done="The new budget is saved."
        >
          <p>Give new totals. What you leave empty stays as it is.</p>
          {(Object.keys(BUDGETS) as (keyof typeof BUDGETS)[]).map((key) => (
            <Field
              key={key}
              name={key}
              label={key === "cost" ? `Cost, in ${thread.budget.currency}` : BUDGETS[key]}
              placeholder={String(thread.budget[key] ?? "none")}
              initial={key === raised ? suggestion : undefined}
              hint={key === "deadline" && "In your own time, as in 2027-01-04 09:00."}
            />
          ))}
        </Ask>
      )}
      {!isActive && thread.checkout !== thread.workspace && <Apply thread={thread} />}
      <Ask
        label="Cancel…"
        title="Cancel this thread?"
        confirm="Cancel it"
        danger
        fleeting
        send={({ undo }) => operate("cancel", { undo: Boolean(undo) })}
      >
        <p>The call in flight is cut off, and the thread ends. Its work so far is kept.</p>
        <Tick name="undo" label="Also undo its reversible actions" />
      </Ask>
    </div>
  );
}

function Apply({ thread }: { thread: Overview }) {
  async function send({ unverified }: Values) {
    const { applied } = await post<{ applied: string[] }>(apiOf(thread.thread, "/apply"), {
      unverified: Boolean(unverified),
    });
    const text =
      applied.length > 0
        ? `Wrote ${plural(applied.length, "file")} to your folder.`
        : "Your folder has that work already.";
    notify({ text, refused: false });
  }
  return (
    <Ask label="Apply…" title="Land the work now?" confirm="Apply" send={send}>
      <p>The verified milestones are merged into {thread.workspace}. Your own edits stay.</p>
      <Tick name="unverified" label="Also the work that has not passed its checks" />
    </Ask>
  );
}

function FollowUp({ thread }: { thread: Overview }) {
  async function send({ goal, check, name }: Values, key: string) {
    const keys = { goal, name, done_when: check && [{ run: check }] };
    go(linkTo("threads", (await post<Overview>(apiOf(thread.thread, "/continue"), keys, key)).thread));
  }
  return (
    <div class="row controls">
      <Ask label="Follow up…" title="Follow up this thread" confirm="Start the follow-up" send={send}>
        <p>
          A new thread goes on in the same folder, with the same settings and what this one learned. Its budget starts
          afresh.
        </p>
        <Field name="goal" label="Next goal" rows={3} required most={100_000} />
        <Field
          name="check"
          label="Done when this passes"
          code
          hint="Without one, the planner proposes checks for you to approve."
        />
        <Field name="name" label="Name" most={200} />
      </Ask>
      {thread.status === "cancelled" && !thread.checkout && <Apply thread={thread} />}
    </div>
  );
}
