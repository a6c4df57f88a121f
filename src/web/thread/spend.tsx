import type { Overview } from "../../threads/views/thread.js";
import { compact, count, moment, money, plural, span, spending } from "../format.js";

export function Spend({ thread }: { thread: Overview }) {
  const { spent, reserved, budget, steps } = thread;
  const inherited = thread.fork?.inherited;
  return (
    <section class="card">
      <h2>Spend</h2>
      <dl class="spend">
        <Gauge label="Cost" used={spent.cost} of={budget.cost} show={(cost) => money(cost, spent.currency)} />
        <Gauge label="Tokens" used={spent.tokens} of={budget.tokens} show={compact} />
        <Gauge label="Steps" used={steps} of={budget.steps} show={count} />
        <Gauge label="Running time" used={spent.time_ms} of={thread.time_budget_ms} show={span} />
        {reserved && (
          <div>
            <dt>Reserved for calls in flight</dt>
            <dd>{reserved.cost > 0 ? money(reserved.cost, spent.currency) : `${compact(reserved.tokens)} tokens`}</dd>
          </div>
        )}
        {spent.input_tokens > 0 && (
          <div>
            <dt>Input from the cache</dt>
            <dd>{Math.floor((100 * spent.cached_tokens) / spent.input_tokens)}%</dd>
          </div>
        )}
        {budget.deadline && (
          <div>
            <dt>Deadline</dt>
            <dd>{moment(budget.deadline)}</dd>
          </div>
        )}
      </dl>
      {inherited && (
        <p class="quiet inherited">
          Of this, {plural(inherited.steps, "step")} and{" "}
          {spending({ ...inherited, cost: spent.cost === null ? null : inherited.cost }, spent.currency)} were its
          parent's, before the fork.
        </p>
      )}
    </section>
  );
}

function Gauge({
  label,
  used,
  of,
  show,
}: {
  label: string;
  used: number | null;
  of?: number;
  show(value: number): string;
}) {
  return (
    <div>
      <dt>{label}</dt>
      <dd>
        {used === null ? "price unknown" : show(used)}
        {used !== null && <span class="quiet"> {of === undefined ? "with no limit" : `of ${show(of)}`}</span>}
        {used !== null && of !== undefined && (
          <meter aria-label={label} value={used} max={of} high={of * 0.8} optimum={0} />
        )}
      </dd>
    </div>
  );
}
