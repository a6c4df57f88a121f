import type { ReportView } from "../../threads/views/report.js";
import { nameOf } from "../format.js";
import { Do } from "../parts/buttons.js";
import { Condition } from "../parts/condition.js";
import { Block, Pending, Prose, Title } from "../parts/text.js";
import { download, viewOf } from "../state/client.js";
import { useView } from "../state/queries.js";
import { Charts } from "./charts.js";
import { RoundsPlot } from "./rounds.js";
import { Spend } from "./spend.js";

export function LiveReport({ id, isRunning }: { id: string; isRunning: boolean }) {
  const loaded = useView<ReportView>(viewOf(id, "/report"), isRunning ? 5000 : undefined);
  if (!loaded.data) return <Pending {...loaded} />;
  return (
    <>
      <Report view={loaded.data} />
      <Do send={() => download(viewOf(id, "/report-file"), `longhaul-${id.slice(0, 8)}.html`)}>Save as one file</Do>
    </>
  );
}

export function ReportFile({ view }: { view: ReportView }) {
  return (
    <main>
      <div class="heading">
        <Title>{nameOf(view.overview)}</Title>
        <Condition of={view.overview} />
      </div>
      <p class="lines">{view.overview.goal}</p>
      <Report view={view} />
    </main>
  );
}

function Report({ view: { overview, report, chart } }: { view: ReportView }) {
  return (
    <div class="columns">
      <article class="card report">
        {report.sections.map(({ title, text, items, checklist, verbatim }) => (
          <section key={title ?? text}>
            {title && <h2>{title}</h2>}
            {text && (
              <p class="lines">
                <Prose text={text} />
              </p>
            )}
            {items && (
              <ul>
                {items.map((item, index) => (
                  <li key={index} class="lines">
                    <Prose text={item} />
                  </li>
                ))}
              </ul>
            )}
            {checklist && (
              <ul>
                {checklist.map((item) => (
                  <CheckedItem key={item.text} {...item} />
                ))}
              </ul>
            )}
            {verbatim && <Block>{verbatim}</Block>}
          </section>
        ))}
      </article>
      <div>
        <Spend thread={overview} />
        <section class="card">
          {overview.improvements?.map((each) => (
            <RoundsPlot key={each.milestone} improvement={each} />
          ))}
          <Charts chart={chart} currency={overview.spent.currency} />
        </section>
      </div>
    </div>
  );
}

function CheckedItem({ done, text }: { done: boolean; text: string }) {
  return (
    <li class="boxed">
      <span class={done ? "mark done" : "mark"} role="img" aria-label={done ? "Verified" : "Not verified"}>
        {done ? "✓" : "○"}
      </span>
      <Prose text={text} />
    </li>
  );
}
