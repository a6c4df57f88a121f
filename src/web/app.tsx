import { NewJob } from "./new-job.js";
import { Field, Submit } from "./parts/fields.js";
import { Form, type Values } from "./parts/form.js";
import { Title } from "./parts/text.js";
import { get, keepToken, Refusal, refusalAt } from "./state/client.js";
import { dismiss, useNotices } from "./state/notices.js";
import { linkTo, usePlace } from "./state/place.js";
import { useLink } from "./state/queries.js";
import { Thread } from "./thread/thread.js";
import { Threads } from "./threads.js";

export function App() {
  const { link, setup } = useLink();
  const [view, id, tab, point] = usePlace().parts;
  let current = <Threads />;
  if (view === "new") current = <NewJob setup={setup} />;
  if (view === "threads" && id) current = <Thread key={id} id={id} tab={tab} point={point} />;
  return (
    <>
      <header class="top">
        <a href={linkTo()} class="brand">
          Longhaul
        </a>
        {link !== "locked" && (
          <nav aria-label="Main">
            <a href={linkTo()}>Threads</a>
            <a href={linkTo("new")} class="button">
              Start a job
            </a>
          </nav>
        )}
      </header>
      <Notices isOffline={link === "down"} />
      <main>{link === "locked" ? <SignIn /> : current}</main>
    </>
  );
}

/** They stay in the window, wherever the page is scrolled to. */
function Notices({ isOffline }: { isOffline: boolean }) {
  const notices = useNotices();
  return (
    <aside class="notices" aria-label="Notices" aria-live="polite">
      {isOffline && <p class="offline">Reconnecting to the server. What you see may be out of date.</p>}
      {notices.map((notice) => (
        <div key={notice.text} class={notice.refused ? "notice refused" : "notice"}>
          <p role={notice.refused ? "alert" : undefined}>{notice.text}</p>
          <button type="button" onClick={() => dismiss(notice)}>
            Dismiss
          </button>
        </div>
      ))}
    </aside>
  );
}

async function signIn({ token = "" }: Values) {
  keepToken(token.trim());
  await get("page/setup").catch((error) => {
    throw error instanceof Refusal && error.status === 401
      ? refusalAt("token", "Wrong token. That is not this server's.")
      : error;
  });
}

function SignIn() {
  return (
    <section class="narrow">
      <Title>Sign in</Title>
      <Form send={signIn}>
        <Field
          name="token"
          label="Token"
          secret
          required
          hint="The server's LONGHAUL_API_TOKEN. This tab keeps it until you close it."
        />
        <Submit tone="primary">Sign in</Submit>
      </Form>
    </section>
  );
}
