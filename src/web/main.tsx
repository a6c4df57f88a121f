import { QueryClientProvider } from "@tanstack/preact-query";
import { render } from "preact";
import { App } from "./app.js";
import { keepAllTextInOrder } from "./parts/text.js";
import { watchDrafts } from "./state/drafts.js";
import { watchPlace } from "./state/place.js";
import { queries } from "./state/queries.js";
import { ReportFile } from "./thread/report.js";

keepAllTextInOrder();
// `longhaul report --html` writes this same page, with a report in it.
const report = document.getElementById("report")?.textContent;
const root = document.body.appendChild(document.createElement("div"));
if (report) render(<ReportFile view={JSON.parse(report)} />, root);
else {
  watchDrafts();
  watchPlace();
  render(
    <QueryClientProvider client={queries}>
      <App />
    </QueryClientProvider>,
    root,
  );
}
