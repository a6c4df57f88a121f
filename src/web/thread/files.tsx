import type { ChangedFile, FileDiff, PageOfFiles, SnapshotPair, stepsOfFile } from "../../threads/views/changes.js";
import type { Overview } from "../../threads/views/thread.js";
import { count, exact, moment, plural, spending } from "../format.js";
import { Pages, useOffset } from "../parts/navigation.js";
import { Patch } from "../parts/patch.js";
import { Fold, Pending, Prose } from "../parts/text.js";
import { viewOf } from "../state/client.js";
import { linkTo, usePlace, useReturnFocus } from "../state/place.js";
import { useView } from "../state/queries.js";

const PAGE = 50;
/** So many of the first files are open from the start, unless they are long. */
const OPEN_FILES = 8;
const OPEN_LINES = 400;

interface FilesProps {
  thread: Overview;
  span: SnapshotPair;
  /** The span is the whole job's, so each file can be traced to its steps. */
  isWhole?: boolean;
}

export function Files({ thread, span, isWhole }: FilesProps) {
  const offset = useOffset(PAGE);
  const { search } = usePlace().query;
  const loaded = useView<PageOfFiles>(
    viewOf(thread.thread, "/changes", { ...span, limit: PAGE, offset, search }),
    "never",
  );
  if (!loaded.data) return <Pending {...loaded} />;
  const { files, total } = loaded.data;
  return (
    <>
      <p class="quiet">{total === 0 ? "No files." : plural(total, "file")}</p>
      <ul class="files">
        {files.map((file, index) => {
          const isShort = (file.lines?.added ?? 0) + (file.lines?.removed ?? 0) <= OPEN_LINES;
          return (
            <li key={file.path}>
              <Fold
                name={`${span.to} ${file.path}`}
                summary={<FileLine {...file} />}
                startsOpen={index < OPEN_FILES && isShort}
              >
                {isWhole && (
                  <div class="steps">
                    <Fold name={`${span.to} ${file.path} steps`} summary="The steps that changed it">
                      <Steps thread={thread} path={file.path} />
                    </Fold>
                  </div>
                )}
                <Difference thread={thread.thread} span={span} path={file.path} />
              </Fold>
            </li>
          );
        })}
      </ul>
      <Pages size={PAGE} hasMore={offset + PAGE < total} />
    </>
  );
}

function FileLine({ path, status, movedFrom, lines }: ChangedFile) {
  return (
    <>
      <b class="code">{exact(path)}</b>{" "}
      <span class="quiet">{movedFrom ? `moved from ${exact(movedFrom)}` : status}</span>{" "}
      {lines && (
        <span class="code">
          <span class="good">+{count(lines.added)}</span> <span class="bad">−{count(lines.removed)}</span>
        </span>
      )}
    </>
  );
}

function Difference({ thread, span, path }: { thread: string; span: SnapshotPair; path: string }) {
  const loaded = useView<FileDiff>(viewOf(thread, "/file", { ...span, path }), "never");
  const diff = loaded.data;
  if (!diff) return <Pending {...loaded} />;
  if (diff.kind === "text") return <Patch patch={diff.patch} />;
  if (diff.kind === "large")
    return (
      <p class="quiet inset">This is too large to show. "Download the files", under Changes, has its latest version.</p>
    );
  return (
    <div class="row inset pictures">
      {Object.entries({ Before: diff.before, After: diff.after }).map(
        ([when, address]) =>
          address && (
            <figure key={when}>
              <figcaption>{when}</figcaption>
              <img src={address} alt={`${path}, ${when.toLowerCase()} the change`} />
            </figure>
          ),
      )}
    </div>
  );
}

function Steps({ thread, path }: { thread: Overview; path: string }) {
  const loaded = useView<Awaited<ReturnType<typeof stepsOfFile>>>(viewOf(thread.thread, "/file-steps", { path }));
  useReturnFocus(loaded.data !== undefined);
  if (!loaded.data) return <Pending {...loaded} />;
  const { steps, mayLackSome } = loaded.data;
  return (
    <>
      <ol>
        {steps.map(({ at, by, place, milestone, call, said, spent, isPruned }, index) => (
          <li key={index}>
            {place ? (
              <a
                href={
                  place.point
                    ? linkTo("threads", place.thread, "past", place.point)
                    : linkTo("threads", place.thread, "log")
                }
              >
                {by}
              </a>
            ) : (
              <b>{by}</b>
            )}{" "}
            {call && <Prose text={call} />}{" "}
            <span class="quiet">
              {[
                milestone && `in ${milestone}`,
                moment(at),
                spent && spending(spent, thread.spent.currency),
                isPruned && "pruned, so its files cannot be shown",
              ]
                .filter(Boolean)
                .join(" · ")}
            </span>
            {said && <blockquote class="lines">{said}</blockquote>}
          </li>
        ))}
      </ol>
      {mayLackSome && <p class="quiet">There may be earlier ones.</p>}
    </>
  );
}
