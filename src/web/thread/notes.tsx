import type { Overview } from "../../threads/views/thread.js";
import { isOver } from "../parts/condition.js";
import { Field, MAX_NOTE, Submit } from "../parts/fields.js";
import { Form } from "../parts/form.js";
import { apiOf, post } from "../state/client.js";

export function Notes({ thread }: { thread: Overview }) {
  const { steering, pending } = thread;
  const notes = [...steering.filter((note) => !pending.notes.includes(note)), ...pending.notes];
  // An item that has failed is never run again. Its next try is another thread.
  const takesNotes = !isOver(thread) && !(thread.parent && thread.status === "failed");
  if (!takesNotes && notes.length === 0) return null;
  return (
    <section class="card">
      <h2>Your notes</h2>
      {notes.length > 0 && (
        <ul>
          {notes.map((note) => (
            <li key={note} class="lines">
              {note} {pending.notes.includes(note) && <span class="badge halted">Pending, until the next call</span>}
            </li>
          ))}
        </ul>
      )}
      {takesNotes && (
        <Form
          send={({ text }) => post(apiOf(thread.thread, "/steering"), { text })}
          draft={`${thread.thread} note`}
          about="text"
        >
          <Field
            name="text"
            label="Steer it"
            rows={2}
            required
            most={MAX_NOTE}
            hint="Every later prompt repeats this, word for word."
          />
          <Submit>Send the note</Submit>
        </Form>
      )}
    </section>
  );
}
