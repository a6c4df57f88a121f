import { useState } from "preact/hooks";
import { linkTo, request } from "./api.js";
import { Field, Form, type Values } from "./parts/form.js";
import { Title } from "./parts/text.js";

const EXAMPLE = `goal: Convert lib/*.js to strict TypeScript.
workspace: { path: /home/you/project, protect: ["test/**"] }
done_when: [{ run: npm test }]
budget: { cost: 5 }`;

async function start({ name, text, goal, check, path, protect, cost }: Values) {
  const job = {
    goal,
    workspace: { path, protect: protect?.trim().split(/\s*\n\s*/) },
    done_when: check && [{ run: check }],
    budget: { cost },
  };
  const { thread } = await request<{ thread: string }>("page/threads", { name, text: text ?? JSON.stringify(job) });
  location.hash = linkTo("threads", thread);
}

export function NewJob() {
  const [whole, setWhole] = useState(false);
  return (
    <section class="narrow">
      <Title>Start a job</Title>
      <div class="row switch">
        <button type="button" aria-pressed={!whole} onClick={() => setWhole(false)}>
          From a goal
        </button>
        <button type="button" aria-pressed={whole} onClick={() => setWhole(true)}>
          From a job file
        </button>
      </div>
      <Form send={start}>
        <fieldset hidden={whole} disabled={whole}>
          <Field name="goal" label="Goal" rows={3} required />
          <Field
            name="check"
            label="Done when this passes"
            code
            placeholder="npm test"
            hint="Without one, the planner proposes checks for you to approve."
          />
          <Field
            name="path"
            label="Folder"
            code
            hint="A whole path on the server, under one of its --allow-workspace folders. Without one, the job gets an empty folder."
          />
          <Field
            name="protect"
            label="Files that it may not change"
            code
            rows={2}
            placeholder="test/**"
            hint="One glob to a line."
          />
          <Field name="cost" label="Most that it may cost, in USD" />
        </fieldset>
        <fieldset hidden={!whole} disabled={!whole}>
          <Field
            name="text"
            label="Job file"
            rows={14}
            code
            required
            placeholder={EXAMPLE}
            hint="YAML or JSON. Paths are the server's."
          />
        </fieldset>
        <Field name="name" label="Name" hint="Optional. The command line finds the thread by it." />
        <button type="submit" class="primary">
          Start
        </button>
      </Form>
    </section>
  );
}
