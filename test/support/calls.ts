export const call = (name, args) => ({ name, args });
export const finish = (summary = "Done.") => call("finish_milestone", { summary });
export const giveUp = (reason) => call("give_up", { reason });
export const shell = (command) => call("shell", { command });
export const background = (command) => call("shell", { command, background: true });
export const look = (id, more) => call("process", { id, ...more });
export const write = (path, content = "x") => call("write_file", { path, content });
export const read = (path, more) => call("read_file", { path, ...more });
export const plan = (milestones, more) => call("submit_plan", { milestones, ...more });

/** A milestone that is done when a file of its own name exists. */
export const making = (id, more) => ({ id, title: `Make ${id}`, checks: [{ file: id }], ...more });

/** An executor that does any such milestone in one step. */
export const obliging = ({ milestone }) => [write(milestone), finish()];

export const httpError = (status, message, headers = { "retry-after-ms": "1" }) => ({
  status,
  headers,
  body: { error: { message } },
});

/** An HTTP 200 with a message written out in full. */
export const rawReply = (
  message,
  finish_reason = "tool_calls",
  usage = { prompt_tokens: 900, completion_tokens: 10 },
) => ({
  status: 200,
  body: { choices: [{ message: { role: "assistant", ...message }, finish_reason }], usage },
});

export const rawCall = (id, name, args, more) => ({
  id,
  type: "function",
  function: { name, arguments: args },
  ...more,
});
