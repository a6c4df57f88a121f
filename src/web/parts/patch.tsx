import { useMemo } from "preact/hooks";
import { Decoration, Diff, type FileData, Hunk, markEdits, parseDiff, tokenize } from "react-diff-view";
import { Block } from "./text.js";

/** Past this, marking the changed words within lines takes longer than it is worth. */
const MAX_MARKED_CHARS = 50_000;
const PATCH_LINE = /^([ +\-\\]|@@|diff --git |index |(new|deleted) file |(old|new) mode |Binary files |$)/;

/** A patch of git's. One that has been shortened or added to is shown as it is, as the library would skip those lines. */
export function Patch({ patch, named }: { patch: string; named?: boolean }) {
  const files = useMemo(
    () => (patch.split("\n").every((line) => PATCH_LINE.test(line)) ? parseDiff(patch) : []),
    [patch],
  );
  if (!files.some(({ hunks }) => hunks.length > 0))
    return files.length === 1 && !named ? <p class="quiet inset">{withoutLines(patch)}</p> : <Block>{patch}</Block>;
  return (
    <>
      {files.map((file) => (
        <div key={file.oldPath + file.newPath} class="patch">
          {named && <h3 class="code">{file.type === "delete" ? file.oldPath : file.newPath}</h3>}
          <FilePatch file={file} withWords={patch.length < MAX_MARKED_CHARS} />
        </div>
      ))}
    </>
  );
}

/** What has happened to a file of which no line has changed. */
function withoutLines(patch: string): string {
  if (/^Binary files /m.test(patch)) return "It is not text, so no lines are shown.";
  const mode = /^new mode (\d+)/m.exec(patch)?.[1];
  if (mode) return mode.endsWith("755") ? "It has become executable." : "It is no longer executable.";
  return /^(new|deleted) file /m.test(patch) ? "It is empty." : "Its text is the same.";
}

function FilePatch({ file: { type, hunks }, withWords }: { file: FileData; withWords: boolean }) {
  const tokens = useMemo(
    () => (withWords ? tokenize(hunks, { enhancers: [markEdits(hunks)] }) : undefined),
    [hunks, withWords],
  );
  return (
    <Diff viewType="unified" diffType={type} hunks={hunks} tokens={tokens}>
      {(all) =>
        all.flatMap((hunk) => [
          <Decoration key={`at ${hunk.content}`}>{hunk.content}</Decoration>,
          <Hunk key={hunk.content} hunk={hunk} />,
        ])
      }
    </Diff>
  );
}
