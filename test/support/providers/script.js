// What a stand-in says, in terms that no protocol owns. A reply in a script is one of:
//
//   "text", { name, args } or a list of calls   An ordinary answer. `args` given as a string is sent as it is.
//   { status, body, headers }                   Any HTTP response.
//   { error: 429, message, headers }            An HTTP error in the provider's shape.
//   { failing: "message" }                      An error event inside an HTTP 200 stream.
//   { hangUp: true }                            No answer: the socket is destroyed.
//   { refusal: "why" }                          The provider's refusal inside HTTP 200.
//   { think: N, reply }                         N tokens of reasoning first, and nothing else if the limit is N or less.
//   { truncated: reply }                        The output limit is reached in the middle of the last call.
//   { cut: reply }                              The stream ends cleanly, but without its finishing events.
//   { stall: reply }                            The first events, then silence.
//   { abandoned: reply, reply }                 A stream that is cut, and then a whole one in the same response.
//   { slow: reply, everyMs }                    A pause between events.
//   { plain: reply }                            Unstreamed JSON, whatever was asked for.
//
// Those that hold a reply can be nested.
import { tokensOf } from "./billing.js";

/** A request's role shows in the tool that ends it. */
const ENDINGS = [
  ["submit_plan", "planner"],
  ["finish_milestone", "executor"],
  ["submit_verdict", "judge"],
];
const DELIVERIES = ["cut", "stall", "slow", "plain"];

export const THOUGHT = "Let me work out what to do next.";

/** Records each request, and finds its reply in the script. */
export function follow(script) {
  const requests = [];
  const asked = { planner: 0, executor: 0, summarizer: 0, judge: 0, delegate: 0 };

  function replyTo({ messages, tools, outputLimit, opaque }, http) {
    const role = ENDINGS.find(([name]) => tools.includes(name))?.[1] ?? (tools.length > 0 ? "delegate" : "summarizer");
    const texts = messages.map((message) => message.text);
    const text = texts.join("\n");
    const latest = texts.slice(messages.findLastIndex((message) => message.fromModel) + 1).join("\n");
    const milestone = /^Current milestone: ([^:]+):/m.exec(text)?.[1];
    const request = { role, index: asked[role]++, milestone, text, latest, ...http, outputLimit, opaque };
    requests.push(request);

    const lines = script[role] ?? (role === "summarizer" ? () => "Nothing to note." : []);
    const line = Array.isArray(lines) ? lines[request.index] : lines;
    if (line === undefined) throw new Error(`the script has no reply ${request.index + 1} for the ${role}`);
    return typeof line === "function" ? line(request) : line;
  }
  return { requests, replyTo };
}

/**
 * Flattens a reply to `{ text, calls, ending, reasoning, output }` and the flags that say how to deliver it.
 * `ending` is "stop", "limit" or "refusal". `reasoning` and `output` are tokens, and `output` includes `reasoning`.
 * Failures come back as they are.
 */
export function turnOf(reply, prompt, reasoning = prompt.thinks ? tokensOf(THOUGHT) : 0) {
  const turn = (text, calls, ending) => {
    const written = text + calls.map((call) => call.name + call.json).join("");
    return { text, calls, ending, reasoning, output: reasoning + tokensOf(written) };
  };
  if (typeof reply === "string") return turn(reply, [], "stop");
  if (Array.isArray(reply) || reply?.name !== undefined) return turn("", [reply].flat().map(callOf), "stop");
  if (reply?.status || reply?.hangUp || reply?.failing !== undefined) return reply;
  if (reply?.error) return { message: "The request failed.", ...reply };
  if (reply?.refusal !== undefined) return turn(reply.refusal, [], "refusal");

  if (reply?.abandoned) return { ...turnOf(reply.reply, prompt), abandoned: turnOf(reply.abandoned, prompt) };

  const limit = prompt.outputLimit;
  if (reply?.think !== undefined) {
    if (limit <= reply.think) return { text: "", calls: [], ending: "limit", reasoning: limit, output: limit };
    return turnOf(reply.reply, prompt, reply.think);
  }
  if (reply?.truncated !== undefined) {
    const whole = turnOf(reply.truncated, prompt, reasoning);
    const calls = whole.calls.map((call, index, all) =>
      index < all.length - 1 ? call : { name: call.name, json: firstHalf(call.json) },
    );
    return { ...whole, text: firstHalf(whole.text), calls, ending: "limit", output: limit ?? whole.output };
  }
  const delivery = DELIVERIES.find((name) => reply?.[name] !== undefined);
  if (!delivery) throw new Error(`the script gave ${JSON.stringify(reply)}, which is not a reply`);
  const pause = delivery === "slow" && { everyMs: reply.everyMs };
  return { ...turnOf(reply[delivery], prompt, reasoning), [delivery]: true, ...pause };
}

/** A call's `args` is missing when its `json` does not parse. */
function callOf({ name, args = {} }) {
  if (typeof args !== "string") return { name, args, json: JSON.stringify(args) };
  try {
    return { name, args: JSON.parse(args), json: args };
  } catch {
    return { name, json: args };
  }
}

function firstHalf(text) {
  const characters = [...text];
  return characters.slice(0, characters.length >> 1).join("");
}
