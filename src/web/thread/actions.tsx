import { useRef, useState } from "preact/hooks";
import type { UnsentAction } from "../../status/actions.js";
import type { Choice } from "../../threads/decide-actions.js";
import type { Overview } from "../../threads/views/thread.js";
import { count, exact, plural } from "../format.js";
import { Ask, Do, Settled } from "../parts/buttons.js";
import { Field, MAX_NOTE } from "../parts/fields.js";
import { List } from "../parts/text.js";
import { post, refusalAt, viewOf } from "../state/client.js";
import { useDrafts, writeDraft } from "../state/drafts.js";

/*
 * Ticks, edits and reasons are drafts, and nothing reaches the server before one of the two buttons at the end. That
 * sends all that is on the screen, as it is on the screen.
 */

type Wish = Omit<Choice, "shown">;

/** A wish, with what had been decided elsewhere when it was made. */
type Draft = Wish & { over?: UnsentAction["decided"] };

/** Where the page and another place disagree, and the owner has not chosen since, the action is left out. */
function wishFor({ decided, rejected }: UnsentAction, draft: Draft | undefined): Wish {
  if (!draft) return decided ?? { approved: rejected === undefined, text: rejected };
  const { over, ...wish } = draft;
  const isNewer = decided && JSON.stringify(decided) !== JSON.stringify(over);
  return isNewer && wish.approved ? decided : wish;
}

const asJson = (args: Record<string, unknown>) => exact(JSON.stringify(args, null, 2));

function sendLabel(sent: number, left: number): string {
  if (sent === 0) return `Send none, leave ${count(left)}`;
  return left === 0 ? `Send ${count(sent)}` : `Send ${count(sent)}, leave ${count(left)}`;
}

export function Actions({ thread }: { thread: Overview }) {
  const open = thread.actions.filter(({ isFinal }) => !isFinal);
  const { actions, later, showLater } = useSteadyList(open);
  const keyOf = ({ id }: UnsentAction) => `${thread.thread} action ${id}`;
  const drafts = useDrafts<Draft>(actions.map(keyOf));
  const rows = actions.map((action, index) => ({ action, wish: wishFor(action, drafts[index]) }));
  const sent = rows.filter(({ wish }) => wish.approved).length;
  const skipped = thread.waiting.flatMap((entry) => entry.skipped ?? []);

  function decide(wishOf: (row: (typeof rows)[number]) => Wish) {
    const choices = rows.map((row): Choice => {
      const { id, tool, args, decided } = row.action;
      return { ...wishOf(row), shown: { id, tool, args, decided } };
    });
    return post(viewOf(thread.thread, "/actions"), { choices });
  }
  return (
    <section class="card decision" aria-label="Actions">
      <h2>Approve before it acts</h2>
      <ul class="actions">
        {rows.map(({ action, wish }) => (
          <Action
            key={action.id}
            action={action}
            wish={wish}
            choose={(next) => writeDraft(keyOf(action), { ...next, over: action.decided })}
          />
        ))}
      </ul>
      {skipped.length > 0 && (
        <>
          <h3>Not to be made</h3>
          <List items={skipped} />
        </>
      )}
      {rows.length > 0 && (
        <Settled on={JSON.stringify(actions.map(({ id, decided }) => [id, decided]))}>
          <Do
            tone="primary"
            send={() => decide(({ wish }) => wish)}
            done={`Decided: ${count(sent)} to be sent, and ${count(rows.length - sent)} left out.`}
          >
            {sendLabel(sent, rows.length - sent)}
          </Do>
          <Ask
            label="Reject all…"
            title={`Reject ${plural(rows.length, "action")}`}
            confirm={sendLabel(0, rows.length)}
            danger
            fleeting
            send={({ text }) => decide(() => ({ approved: false, text }))}
            done={`Decided: all ${count(rows.length)} are left out.`}
          >
            <Field name="text" label="Why? The model is told." rows={2} required most={MAX_NOTE} />
          </Ask>
        </Settled>
      )}
      {later > 0 && (
        <button type="button" onClick={showLater}>
          Show {count(later)} more that came since
        </button>
      )}
    </section>
  );
}

/** Actions that come while others are on the screen wait aside until they are asked for, so that none slips under a press. */
function useSteadyList(open: UnsentAction[]) {
  const isShown = useRef(new Map<string, boolean>()).current;
  const [, redraw] = useState({});
  const isFirstOnScreen = open.every(({ id }) => !isShown.has(id));
  for (const { id } of open) if (!isShown.has(id)) isShown.set(id, isFirstOnScreen);
  const actions = open.filter(({ id }) => isShown.get(id));
  function showLater() {
    for (const { id } of open) isShown.set(id, true);
    redraw({});
  }
  return { actions, later: open.length - actions.length, showLater };
}

function Action({ action, wish, choose }: { action: UnsentAction; wish: Wish; choose(wish: Wish): void }) {
  const { id, tool, item, warning, decided } = action;
  const written = asJson(wish.args ?? action.args);
  return (
    <li class={wish.approved ? undefined : "left-out"} aria-label={`Action ${id}`}>
      <div class="row">
        <label class="tick">
          <input
            type="checkbox"
            checked={wish.approved}
            onChange={({ currentTarget }) => choose({ ...wish, approved: currentTarget.checked })}
          />
          Send {id}
        </label>
        {item && <span class="quiet">for {item}</span>}
        {!wish.approved && <span class="badge">Left out</span>}
        {wish.args && <span class="badge halted">Edited</span>}
        {action.rejected !== undefined && <span class="badge halted">Rejected before</span>}
        {decided && (
          <span class={decided.approved ? "quiet" : "warning"}>
            {decided.approved ? "Approved" : "Rejected"} elsewhere, and not sent. What you choose here counts.
          </span>
        )}
      </div>
      {warning && <p class="error">{warning}</p>}
      <pre class="whole">
        <b>{tool}</b> {written}
      </pre>
      {!wish.approved && wish.text && <p class="lines quiet">The model is told: {wish.text}</p>}
      <div class="row">
        <Ask
          label="Edit…"
          title={`Edit ${id}: ${tool}`}
          confirm="Keep this edit"
          send={async ({ args = "" }) => choose({ ...wish, args: readArguments(args) })}
        >
          <Field
            name="args"
            label="Arguments, as JSON"
            code
            required
            rows={Math.min(18, written.split("\n").length + 1)}
            initial={written}
            hint="Nothing is sent yet."
          />
        </Ask>
        <Ask
          label="Reject…"
          title={`Reject ${id}: ${tool}`}
          confirm="Leave it out"
          danger
          send={async ({ text }) => choose({ ...wish, approved: false, text })}
        >
          <Field name="text" label="Why? The model is told." rows={2} required most={MAX_NOTE} />
        </Ask>
        {wish.args && (
          <button type="button" onClick={() => choose({ ...wish, args: undefined })}>
            Drop the edit
          </button>
        )}
      </div>
    </li>
  );
}

function readArguments(json: string): Record<string, unknown> {
  let args: unknown;
  try {
    args = JSON.parse(json);
  } catch (error) {
    throw refusalAt("args", `This is not JSON: ${(error as Error).message}`);
  }
  if (typeof args === "object" && args !== null && !Array.isArray(args)) return args as Record<string, unknown>;
  throw refusalAt("args", "The arguments must stand between { and }.");
}

/** Those whose whole batch is decided, until a run has taken that in. */
export function DecidedActions({ actions }: { actions: UnsentAction[] }) {
  return (
    <section class="card" aria-label="Decided actions">
      <h2>Decided, and waiting for a worker</h2>
      <List
        items={actions.map(({ id, tool, args, decided }) => {
          return `${decided?.approved ? "To be sent" : "Left out"}: ${id} ${tool} ${exact(JSON.stringify(decided?.args ?? args))}`;
        })}
      />
    </section>
  );
}
