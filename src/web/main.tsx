import { render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { keepToken, type Link, linkTo, pageEvents, request } from "./api.js";
import { NewJob } from "./new-job.js";
import { Field, Form } from "./parts/form.js";
import { Title } from "./parts/text.js";
import { ReportFile } from "./thread/report.js";
import { Thread } from "./thread/thread.js";
import { Threads } from "./threads.js";

/** The latest value that an event has led to. */
function useLatest<T>(target: EventTarget, type: string, read: (event?: Event) => T): T {
  const [value, setValue] = useState(() => read());
  useEffect(() => {
    const update = (event: Event) => setValue(read(event));
    target.addEventListener(type, update);
    return () => target.removeEventListener(type, update);
  }, [target, type, read]);
  return value;
}

/** Unlike `decodeURIComponent`, it leaves a stray "%" as it is. */
const decode = (part: string) => new URLSearchParams(`=${part}`).get("") ?? part;
const readRoute = () => location.hash.split("/").slice(1).map(decode);
const readLink = (event?: Event): Link => (event as CustomEvent | undefined)?.detail ?? "up";

function viewAt([view, id, tab, point]: string[]) {
  if (view === "new") return <NewJob />;
  if (view === "threads" && id) return <Thread key={id} id={id} tab={tab} point={point} />;
  return <Threads />;
}

function App() {
  const route = useLatest(window, "hashchange", readRoute);
  const link = useLatest(pageEvents, "link", readLink);
  const current = viewAt(route);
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
      <div role="status">
        {link === "down" && <p class="offline">Reconnecting to the server. What you see may be out of date.</p>}
      </div>
      <main>{link === "locked" ? <SignIn /> : current}</main>
    </>
  );
}

function SignIn() {
  function signIn({ token = "" }) {
    keepToken(token.trim());
    return request("page/threads?limit=1").catch(() => Promise.reject(new Error("That is not this server's token.")));
  }
  return (
    <section class="narrow">
      <Title>Sign in</Title>
      <Form send={signIn}>
        <Field
          name="token"
          label="Token"
          type="password"
          required
          hint="The server's LONGHAUL_API_TOKEN. This tab keeps it until you close it."
        />
        <button type="submit" class="primary">
          Sign in
        </button>
      </Form>
    </section>
  );
}

// `longhaul report --html` writes this same page, with a report in it.
const report = document.getElementById("report")?.textContent;
const root = document.body.appendChild(document.createElement("div"));
render(report ? <ReportFile view={JSON.parse(report)} /> : <App />, root);
