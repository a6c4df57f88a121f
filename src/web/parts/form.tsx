import type { ComponentChildren } from "preact";
import { useId, useRef, useState } from "preact/hooks";

/** The fields that were filled in, with the pressed button's name and value. */
export type Values = Record<string, string | undefined>;

interface FormProps {
  send(values: Values): Promise<unknown>;
  children: ComponentChildren;
  /** The text to show once the form has been sent. */
  done?: string;
}

/** A form that sends one request at a time. An error is shown beneath it, and what was typed stays. */
export function Form({ send, children, done }: FormProps) {
  const [state, setState] = useState<{ busy?: boolean; error?: string; sent?: boolean }>({});
  async function submit(event: SubmitEvent) {
    event.preventDefault();
    if (state.busy) return;
    const form = event.target as HTMLFormElement;
    const filled = [...new FormData(form, event.submitter)].filter(([, value]) => String(value).trim());
    setState({ busy: true });
    try {
      await send(Object.fromEntries(filled) as Values);
      if (done) form.reset();
      setState({ sent: true });
    } catch (error) {
      setState({ error: (error as Error).message });
    }
  }
  return (
    <form onSubmit={submit} aria-busy={state.busy}>
      {children}
      {state.error && (
        <p class="error" role="alert">
          {state.error}
        </p>
      )}
      {state.sent && done && (
        <p class="quiet" role="status">
          {done}
        </p>
      )}
    </form>
  );
}

interface FieldProps {
  name: string;
  label: string;
  hint?: string;
  required?: boolean;
  placeholder?: string;
  defaultValue?: string;
  type?: "password";
  /** Makes the field a text area. */
  rows?: number;
  code?: boolean;
}

export function Field({ label, hint, rows, code, type, ...rest }: FieldProps) {
  const id = useId();
  const shared = {
    ...rest,
    id,
    class: code ? "code" : undefined,
    spellcheck: !code,
    "aria-describedby": hint && `${id}-hint`,
  };
  const input = type ? <input {...shared} type={type} /> : <input {...shared} autocomplete="off" />;
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {rows ? <textarea {...shared} rows={rows} /> : input}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

interface AskProps extends FormProps {
  /** The label of the button that opens the dialog. */
  label: string;
  title: string;
  confirm: string;
  danger?: boolean;
  /** Highlights the button as the next thing to do. */
  primary?: boolean;
}

/** A button that opens a form in a dialog. */
export function Ask({ label, title, confirm, danger, primary, send, children }: AskProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const close = () => dialog.current?.close();
  return (
    <>
      <button type="button" class={primary ? "primary" : undefined} onClick={() => dialog.current?.showModal()}>
        {label}
      </button>
      <dialog ref={dialog} aria-label={title}>
        <h2>{title}</h2>
        <Form send={(values) => send(values).then(close)}>
          {children}
          <div class="row">
            <button type="button" onClick={close}>
              Back
            </button>
            <button type="submit" class={danger ? "danger" : "primary"}>
              {confirm}
            </button>
          </div>
        </Form>
      </dialog>
    </>
  );
}
