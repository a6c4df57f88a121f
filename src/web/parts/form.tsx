import { type ComponentChildren, createContext } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { count } from "../format.js";
import { Refusal } from "../state/client.js";
import { dropDrafts } from "../state/drafts.js";
import { notify } from "../state/notices.js";
import { queries } from "../state/queries.js";

const DOUBLE_PRESS_MS = 1000;

/** The fields that were filled in, by name. */
export type Values = Record<string, string | undefined>;

export interface FormProps {
  /** @param key The same until this form has been answered, so that the server can tell a retry from a new request. */
  send(values: Values, key: string): Promise<unknown>;
  children: ComponentChildren;
  /** What to tell the owner once it is done. */
  done?: string;
  /** Keeps what is typed under this name, until it is sent. */
  draft?: string;
  /** Sending is only a first step, so the draft outlasts it. */
  keepsDraft?: boolean;
  /** The form may be gone once the page has caught up, so a refusal is shown where it outlasts that. */
  fleeting?: boolean;
  /** The field that any refusal is about. */
  about?: string;
}

export const FormContext = createContext<{ draft?: string; errors: Record<string, string>; busy: boolean }>({
  errors: {},
  busy: false,
});

/** Every action of the page is one of these, so each shows as pending, and then as done or refused. What was typed stays. */
export function Form({ send, children, done, draft, keepsDraft, fleeting, about }: FormProps) {
  const element = useRef<HTMLFormElement>(null);
  const sending = useRef({ isPending: false, key: newKey(), doneAt: 0 }).current;
  const [{ isPending, error }, show] = useState<{ isPending: boolean; error?: Error }>({ isPending: false });

  // The fields are read, and `send` is called, within the press itself. So both are those that are on the screen.
  async function submit(event: SubmitEvent) {
    event.preventDefault();
    if (sending.isPending) return;
    const form = event.currentTarget as HTMLFormElement;
    // The second half of a double press finds the form emptied by the first.
    const isEmptied = [...form.querySelectorAll<HTMLInputElement>("[required]")].some(({ value }) => value === "");
    if (isEmptied && Date.now() - sending.doneAt < DOUBLE_PRESS_MS) return;
    sending.isPending = true;
    show({ isPending: true });
    try {
      await send(readFields(form), sending.key);
      sending.key = newKey();
      sending.doneAt = Date.now();
      if (draft && !keepsDraft) dropDrafts(`${draft} `);
      if (done) notify({ text: done, refused: false });
      const caughtUp = queries.invalidateQueries();
      // Until the page has caught up, a second press would send what has just been settled, and be refused.
      if (fleeting) await caughtUp;
      show({ isPending: false });
    } catch (refusal) {
      if (fleeting && !hasFields(refusal, form)) notify({ text: (refusal as Error).message, refused: true });
      show({ isPending: false, error: refusal as Error });
      // A refusal often means that what is on the screen is out of date.
      void queries.invalidateQueries();
    }
    sending.isPending = false;
  }
  useEffect(() => {
    if (error) element.current?.querySelector<HTMLElement>("[aria-invalid=true], .error")?.focus();
  }, [error]);

  let errors: Record<string, string> = {};
  if (hasFields(error, element.current)) errors = error.fields;
  else if (error && about) errors = { [about]: error.message };
  // A dialog covers the notices.
  const isToldElsewhere = Object.keys(errors).length > 0 || (fleeting && !element.current?.closest("dialog"));
  return (
    <form ref={element} onSubmit={submit} aria-busy={isPending} noValidate>
      <FormContext.Provider value={{ draft, errors, busy: isPending }}>{children}</FormContext.Provider>
      {error && !isToldElsewhere && (
        <p class="error" role="alert" tabIndex={-1}>
          {error.message}
        </p>
      )}
    </form>
  );
}

export const newKey = (): string => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Whether all that is wrong can be said at this form's own fields. */
function hasFields(error: unknown, form: HTMLFormElement | null): error is Refusal {
  const names = error instanceof Refusal ? Object.keys(error.fields) : [];
  return names.length > 0 && names.every((name) => form?.querySelector(`[name="${CSS.escape(name)}"]:enabled`));
}

function readFields(form: HTMLFormElement): Values {
  const problems: Record<string, string> = {};
  for (const { name, value, required, dataset } of form.querySelectorAll<HTMLInputElement>(
    ":is(input, textarea):enabled",
  )) {
    const most = Number(dataset.most);
    if (required && !value.trim()) problems[name] = "Write something here.";
    if (value.length > most)
      problems[name] = `This has ${count(value.length)} characters, and may have ${count(most)}.`;
  }
  if (Object.keys(problems).length > 0) throw new Refusal("Some fields need another look.", 422, problems);
  return Object.fromEntries([...new FormData(form)].filter(([, value]) => String(value).trim())) as Values;
}
