import type { ComparedLine, MilestoneChange } from "../../plan/compare.js";
import { withoutPlaceholders } from "../../status/titles.js";
import type { Overview } from "../../threads/views/thread.js";
import { exact, plural } from "../format.js";
import { Prose } from "../parts/text.js";

const SIGNS = { added: "+", removed: "−", weakened: "−", same: " " };

/** Checks are commands that will be run, so they are shown character for character. */
export function Proposal({
  milestones,
  formerOrder,
  done_when,
  protect,
  trust,
  warnings,
  against,
}: NonNullable<Overview["proposal"]>) {
  // With nothing to compare with everything is new, and marking it so would say nothing.
  const marked = against !== "nothing";
  const stays = (lines: ComparedLine[]) => lines.some(({ change }) => change !== "removed");
  const stillChecked = (text: string) =>
    milestones.some(({ checks }) =>
      checks.some((check) => check.text === text && ["added", "same"].includes(check.change)),
    );
  const final = done_when.map((line) =>
    line.change === "removed" && !stillChecked(line.text) ? { ...line, change: "weakened" as const } : line,
  );
  const dropped = new Set(
    [...milestones.flatMap(({ checks }) => checks), ...final].flatMap(({ change, text }) =>
      change === "weakened" ? text : [],
    ),
  );
  const newOrder = milestones.map(({ id }) => id).filter((id) => formerOrder.includes(id));
  const asCode = (lines: Line[], label = "") =>
    lines.map(({ text, change }) => <Row key={text} text={label + exact(text)} change={change} marked={marked} code />);
  return (
    <>
      {against === "sent back" && <p class="quiet">It is compared with the plan that you sent back.</p>}
      {dropped.size > 0 && <p class="error">This plan drops {plural(dropped.size, "check")} that the last one had.</p>}
      {formerOrder.length > 0 && (
        <p class="warning">The milestones have a new order. It was: {formerOrder.join(", ")}.</p>
      )}
      <ul class="proposal">
        {milestones.map(({ id, change, lines, checks }) => (
          <li key={id}>
            <h3>
              {id} {marked && change !== "same" && <span class="badge">{change}</span>}{" "}
              {newOrder.indexOf(id) !== formerOrder.indexOf(id) && <span class="badge">moved</span>}
            </h3>
            {lines.map((line) => (
              <Row key={line.text} {...line} marked={marked} />
            ))}
            {asCode(checks, "check: ")}
          </li>
        ))}
        <li>
          <h3>The job is done when</h3>
          {asCode(final)}
          {!stays(done_when) && <Row change="same" text="the last milestone's checks pass" marked={marked} />}
        </li>
        <li>
          <h3>Protected files</h3>
          {asCode(protect)}
          {!stays(protect) && <Row change="same" text="None, so the model may change the tests." marked={marked} />}
          {warnings.map((warning) => (
            <p key={warning} class="error">
              {exact(warning)}
            </p>
          ))}
        </li>
        {trust.length > 0 && (
          <li>
            <h3>Free to change, though the checks run through them</h3>
            {asCode(trust)}
          </li>
        )}
      </ul>
    </>
  );
}

type Line = MilestoneChange["checks"][number];

function Row({ text, change, marked, code }: Line & { marked: boolean; code?: boolean }) {
  return (
    <p class={`change ${marked ? change : ""} ${code ? "code" : ""}`}>
      {marked && <span class="sign">{SIGNS[change]}</span>}
      <span>
        {code ? text : <Prose text={withoutPlaceholders(text)} />} {change === "weakened" && <b>no longer checked</b>}
      </span>
    </p>
  );
}
