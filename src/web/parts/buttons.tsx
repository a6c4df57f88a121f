import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { Submit, type Tone } from "./fields.js";
import { Form, type FormProps } from "./form.js";

interface DoProps extends Pick<FormProps, "done"> {
  children: ComponentChildren;
  send(): Promise<unknown>;
  tone?: Tone;
}

/** A button that acts at once. */
export function Do({ children, tone, ...form }: DoProps) {
  return (
    <Form {...form} fleeting>
      <Submit tone={tone}>{children}</Submit>
    </Form>
  );
}

const SETTLE_MS = 700;

/**
 * A row of buttons that decide something. They take no press for a moment after `on` has changed, as a press that comes
 * so soon was meant for what stood there before.
 */
export function Settled({ on, children }: { on: string; children: ComponentChildren }) {
  const [settled, setSettled] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(() => setSettled(on), SETTLE_MS);
    return () => clearTimeout(timer);
  }, [on]);
  return (
    <fieldset class="row" disabled={settled !== on}>
      {children}
    </fieldset>
  );
}

interface AskProps extends Omit<FormProps, "draft"> {
  /** The label of the button that opens the dialog. */
  label: string;
  title: string;
  confirm: string;
  danger?: boolean;
  /** Highlights the button as the next thing to do. */
  primary?: boolean;
}

/** A button that opens a form in a dialog. The form exists only while that is open, so it always starts clean. */
export function Ask({ label, primary, ...dialog }: AskProps) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button type="button" class={primary ? "primary" : undefined} onClick={() => setOpen(true)}>
        {label}
      </button>
      {isOpen && <Dialog {...dialog} onClose={() => setOpen(false)} />}
    </>
  );
}

export function Dialog({
  title,
  confirm,
  danger,
  send,
  children,
  onClose,
  ...form
}: Omit<AskProps, "label"> & { onClose(): void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  const close = () => dialog.current?.close();
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <h2>{title}</h2>
      <Form {...form} send={(values, key) => send(values, key).then(close)}>
        {children}
        <div class="row">
          <button type="button" onClick={close}>
            Back
          </button>
          <Submit tone={danger ? "danger" : "primary"}>{confirm}</Submit>
        </div>
      </Form>
    </dialog>
  );
}
