import type { Amended } from "../../threads/amend.js";
import type { Overview } from "../../threads/views/thread.js";
import { withZonedDeadline } from "../deadline.js";
import { isOver } from "../parts/condition.js";
import { Field, Submit } from "../parts/fields.js";
import { Form, type Values } from "../parts/form.js";
import { Pending } from "../parts/text.js";
import { post, viewOf } from "../state/client.js";
import { dropDrafts, useDrafts } from "../state/drafts.js";
import { notify } from "../state/notices.js";
import { useView } from "../state/queries.js";

/** The job in force, which the owner may amend while the thread is stopped. */
export function JobFile({ thread }: { thread: Overview }) {
  const path = viewOf(thread.thread, "/job");
  const loaded = useView<string>(path, 5000);
  const draft = `${thread.thread} job`;
  const [typed] = useDrafts<string>([`${draft} text`]);
  if (loaded.data === undefined) return <Pending {...loaded} />;

  async function amend({ text = "" }: Values) {
    const { changes, to_be_put_back } = await post<Amended>(path, { text: withZonedDeadline(text) });
    const putBack =
      to_be_put_back.length > 0
        ? ` These files are now protected, and will be put back: ${to_be_put_back.join(", ")}.`
        : "";
    const changed = `Amended: ${changes.map(({ key }) => key).join(", ")}.${putBack} Resume the thread to go on.`;
    notify({ text: changes.length > 0 ? changed : "The job was like that already.", refused: false });
  }
  return (
    <section class="card">
      <h2>The job</h2>
      {isOver(thread) ? (
        <pre class="whole">{loaded.data}</pre>
      ) : (
        <Form send={amend} draft={draft} about="text">
          {thread.status === "running" && <p class="warning">It is running. Pause it before you amend it.</p>}
          <Field
            name="text"
            label="Job file"
            code
            required
            rows={Math.min(30, loaded.data.split("\n").length + 3)}
            initial={loaded.data}
            hint="Finished work stays. A changed check is run again, and a changed goal is planned for. The report records the amendment."
          />
          <div class="row">
            <Submit tone="primary">Amend the job</Submit>
            {typed !== undefined && (
              <button type="button" onClick={() => dropDrafts(`${draft} `)}>
                Discard my changes
              </button>
            )}
          </div>
        </Form>
      )}
    </section>
  );
}
