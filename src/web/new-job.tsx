import type { Provider } from "../job/models.js";
import type { ServerSetup } from "../server/job-form.js";
import { readDeadline, zone } from "./deadline.js";
import { bareAmount } from "./format.js";
import { Field, Submit, Tick } from "./parts/fields.js";
import { Form, newKey, type Values } from "./parts/form.js";
import { Title } from "./parts/text.js";
import { post } from "./state/client.js";
import { readDraft, writeDraft } from "./state/drafts.js";
import { go, goWith, linkTo, usePlace } from "./state/place.js";

const EXAMPLE = `goal: Convert lib/*.js to strict TypeScript.
workspace: { path: /home/you/project, protect: ["test/**"] }
done_when: [{ run: npm test }]
budget: { cost: 5 }`;

const PROVIDERS: Record<Provider | "", string> = {
  "": "By the model's name",
  openai: "OpenAI",
  anthropic: "Anthropic",
  google: "Google",
  ollama: "Ollama",
  "openai-compatible": "The server's compatible endpoint",
};

async function start(draft: string, { deadline, cost, input, output, ...rest }: Values) {
  // It goes with the draft, so it is the same until a start has been answered.
  const attempt = readDraft<string>(`${draft} attempt`) ?? newKey();
  writeDraft(`${draft} attempt`, attempt);
  const amounts = { cost: bareAmount(cost, "USD"), input: bareAmount(input, "USD"), output: bareAmount(output, "USD") };
  const form = {
    ...rest,
    ...amounts,
    attempt,
    zone,
    deadline: readDeadline(deadline),
  };
  go(linkTo("threads", (await post<{ thread: string }>("page/threads", form)).thread));
}

export function NewJob({ setup }: { setup: ServerSetup | undefined }) {
  const isFile = usePlace().query.from === "file";
  const draft = isFile ? "new file" : "new job";
  return (
    <section class="narrow">
      <Title>Start a job</Title>
      <div class="row switch">
        <button type="button" aria-pressed={!isFile} onClick={() => goWith({ from: undefined })}>
          From a goal
        </button>
        <button type="button" aria-pressed={isFile} onClick={() => goWith({ from: "file" })}>
          From a job file
        </button>
      </div>
      <Form key={draft} send={(values) => start(draft, values)} draft={draft} about={isFile ? "text" : undefined}>
        {isFile ? (
          <Field
            name="text"
            label="Job file"
            rows={14}
            code
            required
            placeholder={EXAMPLE}
            hint="YAML or JSON. Paths are the server's."
          />
        ) : (
          <GoalFields setup={setup} />
        )}
        <Field name="name" label="Name" most={200} hint="Optional. The command line finds the thread by it." />
        <Submit tone="primary">Start</Submit>
      </Form>
    </section>
  );
}

function GoalFields({ setup }: { setup: ServerSetup | undefined }) {
  const folders = setup?.workspaces.length
    ? `A whole path on the server, in ${setup.workspaces.join(" or ")}.`
    : "This server allows no folder.";
  return (
    <>
      <Field name="goal" label="Goal" rows={3} required most={100_000} />
      <Field
        name="check"
        label="Done when this passes"
        code
        placeholder="npm test"
        hint="Without one, the planner proposes checks for you to approve."
      />
      <Field name="path" label="Folder" code hint={`${folders} Without one, the job gets an empty folder.`} />
      <Tick name="branch" label="Deliver a branch, and leave the folder alone" />
      <Field
        name="protect"
        label="Files that it may not change"
        code
        rows={2}
        placeholder="test/**"
        hint="One glob to a line."
      />
      <div class="pair">
        <Field name="provider" label="Provider" options={PROVIDERS} />
        <Field name="model" label="Model" code placeholder={setup?.model} />
        <Field name="input" label="Price of input" hint="USD for a million tokens, if the model is not known." />
        <Field name="output" label="Price of output" />
        <Field name="cost" label="Most that it may cost, in USD" />
        <Field name="deadline" label="Deadline" hint="In your own time, as in 2027-01-04 09:00." />
      </div>
    </>
  );
}
