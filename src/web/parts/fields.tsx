import type { ComponentChildren } from "preact";
import { useContext, useId, useState } from "preact/hooks";
import { useDrafts, writeDraft } from "../state/drafts.js";
import { FormContext } from "./form.js";

/** The longest note, hint or answer that the server takes. */
export const MAX_NOTE = 8000;

interface Common {
  name: string;
  label: string;
  hint?: ComponentChildren;
  initial?: string;
}

interface FieldProps extends Common {
  required?: boolean;
  placeholder?: string;
  secret?: boolean;
  /** Makes the field a text area. */
  rows?: number;
  code?: boolean;
  /** The most characters. More are refused with a message, and not cut off. */
  most?: number;
  /** Makes the field a choice among these values, each with its label. */
  options?: Record<string, string>;
}

/** A field's value: its draft's, if the form keeps one. */
function useValue(name: string, initial: string): [string, (value: string) => void] {
  const { draft } = useContext(FormContext);
  const [typed, setTyped] = useState<string>();
  const [drafted] = useDrafts<string>(draft ? [`${draft} ${name}`] : []);
  return draft ? [drafted ?? initial, (value) => writeDraft(`${draft} ${name}`, value)] : [typed ?? initial, setTyped];
}

export function Field({
  name,
  label,
  hint,
  initial = "",
  rows,
  code,
  secret,
  most,
  options,
  required,
  placeholder,
}: FieldProps) {
  const id = useId();
  const [value, setValue] = useValue(name, initial);
  const error = useContext(FormContext).errors[name];
  const shared = {
    ...{ id, name, value, required },
    class: code ? "code" : undefined,
    "data-most": most,
    "aria-invalid": error !== undefined,
    "aria-describedby": `${id}-about`,
    onInput: ({ currentTarget }: { currentTarget: { value: string } }) => setValue(currentTarget.value),
  };
  const typed = { ...shared, placeholder, spellcheck: !code };
  let input = secret ? <input {...typed} type="password" /> : <input {...typed} autocomplete="off" />;
  if (rows) input = <textarea {...typed} rows={rows} />;
  if (options) {
    input = (
      <select {...shared}>
        {Object.entries(options).map(([option, text]) => (
          <option key={option} value={option}>
            {text}
          </option>
        ))}
      </select>
    );
  }
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {input}
      <div id={`${id}-about`}>
        {error && (
          <p class="error" role="alert">
            {error}
          </p>
        )}
        {hint && <small>{hint}</small>}
      </div>
    </div>
  );
}

export function Tick({ name, label }: Common) {
  const [value, setValue] = useValue(name, "");
  return (
    <label class="tick">
      <input
        type="checkbox"
        name={name}
        checked={value !== ""}
        onChange={({ currentTarget }) => setValue(currentTarget.checked ? "on" : "")}
      />
      {label}
    </label>
  );
}

export type Tone = "primary" | "danger" | undefined;

export function Submit({ children, tone }: { children: ComponentChildren; tone?: Tone }) {
  const { busy } = useContext(FormContext);
  return (
    <>
      <button type="submit" class={tone} aria-disabled={busy}>
        {children}
      </button>
      <span role="status" class="quiet sending">
        {busy && "Sending…"}
      </span>
    </>
  );
}
