import { useState } from "preact/hooks";
import type { CommittedWork } from "../../threads/commit/commit.js";
import type { Overview } from "../../threads/views/thread.js";
import { nameOf, plural } from "../format.js";
import { Ask, Do } from "../parts/buttons.js";
import { Field } from "../parts/fields.js";
import type { Values } from "../parts/form.js";
import { Search } from "../parts/navigation.js";
import { apiOf, download, post, viewOf } from "../state/client.js";
import { Files } from "./files.js";

/** The whole job's work, file by file. While it is being read it stays as it is, whatever the thread does meanwhile. */
export function Changes({ thread }: { thread: Overview }) {
  const { work } = thread;
  const [held, setHeld] = useState(work);
  const shown = held ?? work;
  if (!held && work) setHeld(work);
  if (!work || !shown) return <p class="card quiet">The thread has no files yet.</p>;
  return (
    <section class="card">
      <div class="heading">
        <h2>All that the work has changed</h2>
        <div class="row controls">
          <Search label="A part of a path" />
          <Do send={() => download(viewOf(thread.thread, "/files"), `${nameOf(thread)}.tar.gz`)}>Download the files</Do>
          {thread.origin && !thread.parent && <TakeBranch thread={thread} />}
        </div>
      </div>
      {(shown.to !== work.to || shown.from !== work.from) && (
        <p class="warning">
          The files have changed since you opened this.{" "}
          <button type="button" onClick={() => setHeld(work)}>
            Show them as they are now
          </button>
        </p>
      )}
      <Files thread={thread} span={shown} isWhole />
    </section>
  );
}

function TakeBranch({ thread }: { thread: Overview }) {
  const [made, setMade] = useState<CommittedWork>();
  const commit = async ({ branch }: Values) =>
    setMade(await post(apiOf(thread.thread, "/commit"), { branch: branch?.trim() }));
  return (
    <>
      <Ask label="Take a branch…" title="Make the work a branch" confirm="Make the branch" send={commit} about="branch">
        <p>
          It is made in the repository of <code>{thread.origin}</code>, with a commit for each milestone. Your checkout
          and index are not touched.
        </p>
        <Field
          name="branch"
          label="Name of the branch"
          code
          most={200}
          hint="Without one, it is named after the thread."
        />
      </Ask>
      {made && (
        <p role="status" class="made">
          The branch <code>{made.branch}</code> has {plural(made.commits.length, "commit")}, in{" "}
          <code>{made.repository}</code>.{made.left_out.length > 0 && ` Left out: ${made.left_out.join(", ")}.`}
        </p>
      )}
    </>
  );
}
