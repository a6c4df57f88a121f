import type { Overview } from "../../threads/views/thread.js";
import { exact, plural } from "../format.js";

const SIGNS = { added: "+", removed: "−", weakened: "−", changed: "~", same: " " };

/** Checks are commands that will be run, so they are shown character for character. */
export function Proposal({
  milestones,
  done_when,
  protect,
  trust,
  warnings,
  first,
}: NonNullable<Overview["proposal"]> & { first: boolean }) {
  const weakened = new Set(
    milestones.flatMap(({ checks }) => checks.flatMap(({ change, text }) => (change === "weakened" ? text : []))),
  );
  return (
    <>
      {weakened.size > 0 && (
        <p class="error">This plan drops {plural(weakened.size, "check")} that the last one had.</p>
      )}
      <ul class="proposal">
        {milestones.map(({ id, change, lines, checks }) => (
          <li key={id}>
            <h3>
              {id} {!first && change !== "same" && <span class="badge">{change}</span>}
            </h3>
            {lines.map((line) => (
              <Line key={line.text} {...line} first={first} />
            ))}
            {checks.map((check) => (
              <Line key={check.text} {...check} text={`check: ${exact(check.text)}`} first={first} code />
            ))}
          </li>
        ))}
        <li>
          <h3>The job is done when</h3>
          {done_when.length === 0 && <Line change="same" text="the last milestone's checks pass" first={first} />}
          {done_when.map((text) => (
            <Line key={text} change="same" text={exact(text)} first={first} code />
          ))}
        </li>
        <li>
          <h3>Protected files</h3>
          <Line
            change="same"
            text={exact(protect.join(", ")) || "None, so the model may change the tests."}
            first={first}
            code={protect.length > 0}
          />
          {warnings.map((warning) => (
            <p key={warning} class="error">
              {exact(warning)}
            </p>
          ))}
        </li>
        {trust.length > 0 && (
          <li>
            <h3>Free to change, though the checks run through them</h3>
            <Line change="same" text={exact(trust.join(", "))} first={first} code />
          </li>
        )}
      </ul>
    </>
  );
}

/** In a first plan everything is new, and marking it so would say nothing. */
function Line({
  text,
  change,
  first,
  code,
}: {
  text: string;
  change: keyof typeof SIGNS;
  first: boolean;
  code?: boolean;
}) {
  return (
    <p class={`change ${first ? "" : change} ${code ? "code" : ""}`}>
      {!first && <span class="sign">{SIGNS[change]}</span>}
      <span>
        {text} {change === "weakened" && <b>no longer checked</b>}
      </span>
    </p>
  );
}
