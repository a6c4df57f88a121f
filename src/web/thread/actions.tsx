import { useState } from "preact/hooks";
import { exact, plural } from "../format.js";
import { Ask, Field, Form } from "../parts/form.js";
import { List } from "../parts/text.js";
import type { Decide, WaitingEntry } from "./decisions.js";

const argumentsOf = ({ args }: WaitingEntry) => exact(JSON.stringify(args, null, 2));

export function Actions({ entries, decide }: { entries: WaitingEntry[]; decide: Decide }) {
  const [unticked, setUnticked] = useState<string[]>([]);
  const except = entries.map(({ id }) => id).filter((id) => unticked.includes(id));
  const [chosen, ...others] = entries.filter(({ id }) => !except.includes(id));
  const batch = entries.length > 1;
  const skipped = entries.flatMap((entry) => entry.skipped ?? []);
  return (
    <>
      <ul class="actions">
        {entries.map((entry) => (
          <li key={entry.id}>
            {batch && (
              <label class="tick">
                <input
                  type="checkbox"
                  checked={!except.includes(entry.id)}
                  onChange={({ currentTarget }) =>
                    setUnticked(currentTarget.checked ? except.filter((id) => id !== entry.id) : [...except, entry.id])
                  }
                />
                Include {entry.id}
              </label>
            )}
            {entry.warning && <p class="error">{entry.warning}</p>}
            <pre class="whole">
              <b>{entry.tool}</b> {argumentsOf(entry)}
            </pre>
            <ActionButtons entry={entry} decide={decide} alone={!batch} />
          </li>
        ))}
      </ul>
      {skipped.length > 0 && (
        <>
          <h3>Not to be made</h3>
          <List items={skipped} />
        </>
      )}
      {batch && (
        <div class="row">
          {chosen && (
            <Form send={() => decide({ id: chosen.id, decision: "approve", except })}>
              <button type="submit" class="primary">
                Approve {plural(others.length + 1, "action")}
                {except.length > 0 && `, and reject ${except.length}`}
              </button>
            </Form>
          )}
          <Reject
            label="Reject all…"
            send={(text) => decide({ id: entries[0]?.id ?? "", decision: "reject", except: [], text })}
          />
        </div>
      )}
    </>
  );
}

function ActionButtons({ entry, decide, alone }: { entry: WaitingEntry; decide: Decide; alone: boolean }) {
  const { id } = entry;
  const written = argumentsOf(entry);
  return (
    <div class="row">
      {alone && (
        <Form send={() => decide({ id, decision: "approve" })}>
          <button type="submit" class="primary">
            Approve
          </button>
        </Form>
      )}
      <Ask
        label="Edit…"
        title={`Edit ${entry.tool}`}
        confirm="Approve as edited"
        send={async ({ args = "" }) => decide({ id, decision: "approve", args: JSON.parse(args) })}
      >
        <Field
          name="args"
          label="Arguments, as JSON"
          code
          required
          rows={Math.min(18, written.split("\n").length + 1)}
          defaultValue={written}
        />
      </Ask>
      <Reject label="Reject…" send={(text) => decide({ id, decision: "reject", text })} />
    </div>
  );
}

function Reject({ label, send }: { label: string; send(text?: string): Promise<unknown> }) {
  return (
    <Ask label={label} title="Reject" confirm="Reject" danger send={({ text }) => send(text)}>
      <Field name="text" label="Why? The model is told." rows={2} required />
    </Ask>
  );
}
