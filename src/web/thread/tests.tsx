import type { Overview } from "../../threads/views/thread.js";
import { count } from "../format.js";
import { Fold, List, Prose } from "../parts/text.js";

const GROUPS = {
  broken: "newly broken",
  missing: "missing",
  skipped: "now skipped",
  failing: "still failing",
  fixed: "fixed",
} as const;

/** The tests of each check that writes a report, against how they stood before the work. */
export function Tests({ thread: { tests } }: { thread: Overview }) {
  if (!tests) return null;
  return (
    <section class="card">
      <h2>Tests</h2>
      {tests.map((summary) => (
        <div key={summary.check}>
          <p>
            <span class="verdict check_passed">{count(summary.passed)} passed</span> in <Prose text={summary.check} />
          </p>
          {(Object.keys(GROUPS) as (keyof typeof GROUPS)[]).map((group) => {
            const { count: total, names } = summary[group];
            const more = total > names.length ? [`and ${count(total - names.length)} more`] : [];
            return (
              total > 0 && (
                <Fold
                  key={group}
                  startsOpen={group !== "fixed"}
                  summary={
                    <span class={group === "fixed" ? undefined : "bad"}>{`${count(total)} ${GROUPS[group]}`}</span>
                  }
                >
                  <List items={[...names, ...more]} />
                </Fold>
              )
            );
          })}
        </div>
      ))}
    </section>
  );
}
