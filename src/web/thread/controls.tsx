import type { Overview } from "../../threads/views/thread.js";
import { apiOf, request } from "../api.js";
import { isOver } from "../parts/condition.js";
import { Ask, Field, Form } from "../parts/form.js";

const BUDGETS = { cost: "Cost", tokens: "Tokens", steps: "Steps", time: "Running time", deadline: "Deadline" };

export function Controls({ thread }: { thread: Overview }) {
  if (isOver(thread)) return null;
  const post = (operation: string, body = {}) => request(apiOf(thread.thread, `/${operation}`), body);
  const active = thread.status === "running" || thread.status === "sleeping";
  const [raised, suggestion] = thread.waiting[0]?.raise?.split("=") ?? [];
  return (
    <div class="row controls">
      {active && (
        <Form send={() => post("pause")} done="It stops after the call in flight.">
          <button type="submit">Pause</button>
        </Form>
      )}
      {!active && thread.status !== "needs_human" && !raised && (
        <Form send={() => post("resume")}>
          <button type="submit" class="primary">
            Resume
          </button>
        </Form>
      )}
      {thread.status !== "running" && (
        <Ask
          key={raised}
          primary={Boolean(raised)}
          label="Raise a budget…"
          title="Raise a budget"
          confirm="Save and resume"
          send={(budget) => post("resume", { budget })}
        >
          <p>Give new totals. What you leave empty stays as it is.</p>
          {(Object.keys(BUDGETS) as (keyof typeof BUDGETS)[]).map((key) => (
            <Field
              key={key}
              name={key}
              label={key === "cost" ? `Cost, in ${thread.budget.currency}` : BUDGETS[key]}
              placeholder={String(thread.budget[key] ?? "none")}
              defaultValue={key === raised ? suggestion : undefined}
            />
          ))}
        </Ask>
      )}
      <Ask
        label="Cancel…"
        title="Cancel this thread?"
        confirm="Cancel it"
        danger
        send={({ undo }) => post("cancel", { undo: Boolean(undo) })}
      >
        <p>The call in flight is cut off, and the thread ends. Its files stay as they are.</p>
        <label class="tick">
          <input type="checkbox" name="undo" /> Also undo its reversible actions
        </label>
      </Ask>
    </div>
  );
}

export function Steering({ thread }: { thread: Overview }) {
  if (isOver(thread) && thread.steering.length === 0) return null;
  return (
    <section class="card">
      <h2>Your notes</h2>
      {thread.steering.length > 0 && (
        <ul>
          {thread.steering.map((note) => (
            <li key={note} class="lines">
              {note}
            </li>
          ))}
        </ul>
      )}
      {!isOver(thread) && (
        <Form
          send={({ text }) => request(apiOf(thread.thread, "/steering"), { text })}
          done="It is taken in before the next call."
        >
          <Field
            name="text"
            label="Steer it"
            rows={2}
            required
            hint="Every later prompt repeats this, word for word."
          />
          <button type="submit">Send the note</button>
        </Form>
      )}
    </section>
  );
}
