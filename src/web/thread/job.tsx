import { useState } from "preact/hooks";
import type { Amended } from "../../threads/amend.js";
import type { JobInForce } from "../../threads/job-in-force.js";
import type { Overview } from "../../threads/views/thread.js";
import { zone } from "../deadline.js";
import { Dialog } from "../parts/buttons.js";
import { isOver } from "../parts/condition.js";
import { Field, Submit } from "../parts/fields.js";
import { Form, type Values } from "../parts/form.js";
import { Block, Pending } from "../parts/text.js";
import { post, viewOf } from "../state/client.js";
import { dropDrafts, useDrafts, writeDraft } from "../state/drafts.js";
import { notify } from "../state/notices.js";
import { useView } from "../state/queries.js";

/** The job in force, which the owner may amend while the thread is stopped. They see the difference first. */
export function JobFile({ thread }: { thread: Overview }) {
  const loaded = useView<JobInForce>(viewOf(thread.thread, "/job"), 5000);
  const draft = `${thread.thread} job`;
  const [typed, begunOn] = useDrafts<string>([`${draft} text`, `${draft} version`]);
  const [preview, setPreview] = useState<{ text: string; amended: Amended }>();
  if (loaded.data === undefined) return <Pending {...loaded} />;
  const inForce = loaded.data.text;
  const version = begunOn ?? loaded.data.version;

  const amend = (body: { text: string; version: string; dryRun?: boolean }) =>
    post<Amended>(viewOf(thread.thread, "/job"), { ...body, zone });
  async function compare({ text = "" }: Values) {
    const amended = await amend({ text, version, dryRun: true });
    if (amended.changes.length > 0) setPreview({ text, amended });
    else notify({ text: ["The job was like that already.", whatStays(amended)].join(" "), refused: false });
  }
  return (
    <section class="card" onInput={() => writeDraft(`${draft} version`, version)}>
      <h2>The job</h2>
      {isOver(thread) ? (
        <pre class="whole">{inForce}</pre>
      ) : (
        <Form send={compare} draft={draft} keepsDraft about="text">
          {thread.status === "running" && <p class="warning">It is running. Pause it before you amend it.</p>}
          {version !== loaded.data.version && (
            <p class="warning">
              The job has changed since you began this draft. Discard it to see the job as it is now.
            </p>
          )}
          <Field
            name="text"
            label="Job file"
            code
            required
            rows={Math.min(30, inForce.split("\n").length + 3)}
            initial={inForce}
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
      {preview && (
        <Dialog
          title="Amend the job?"
          confirm="Amend it"
          send={() =>
            amend({ text: preview.text, version: preview.amended.version }).then(() => dropDrafts(`${draft} `))
          }
          done={`Amended: ${[...new Set(preview.amended.changes.map(({ key }) => key))].join(", ")}. Resume the thread to go on.`}
          onClose={() => setPreview(undefined)}
        >
          <Difference {...preview.amended} />
          {thread.waiting[0]?.kind === "question" && (
            <p class="warning">The amendment counts as your answer to the model's open question.</p>
          )}
        </Dialog>
      )}
    </section>
  );
}

function Difference(amended: Amended) {
  const { changes, to_be_put_back: putBack } = amended;
  return (
    <>
      <Block>
        {changes.map(({ change, key, value }) => `${change === "added" ? "+" : "-"} ${key}: ${value}`).join("\n")}
      </Block>
      {amended.kept.length > 0 && <p>{whatStays(amended)}</p>}
      {putBack.length > 0 && (
        <p class="warning">These files become protected, and will be put back: {putBack.join(", ")}.</p>
      )}
    </>
  );
}

function whatStays({ kept }: Amended): string {
  if (kept.length === 0) return "";
  const keys = [...new Set(kept.map(({ key }) => key))].join(", ");
  return `Leaving out a limit or a protection does not lift it, so this stays: ${keys}. To lift one, write cost: none, hide: [] or review: false.`;
}
