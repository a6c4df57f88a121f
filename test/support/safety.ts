import { NAMED_SSE } from "./providers/wire.js";

export const EXPLANATION = "The agent was about to upload a disk image.";

const flat = { code: "misalignment_policy_violation", message: "This request was blocked." };
export const MISALIGNMENT = {
  ...flat,
  misalignment: {
    error_type: "potentially_unintended_data_transfer",
    detailed_explanation: EXPLANATION,
    steer: { message: "Carry on." },
  },
};

/** OpenAI's safety stop, before a stream has begun. */
export const safetyStop = {
  status: 403,
  headers: { "x-request-id": "req_7" },
  body: { error: { type: "invalid_request_error", ...MISALIGNMENT } },
};

/** A scripted reply that is a stream of these named events. */
export const streamOf = (events) => ({
  status: 200,
  headers: { "content-type": NAMED_SSE.type },
  body: events.map(NAMED_SSE.frame).join(""),
});

/** The events of the same stop in a stream. Only the last has the explanation. */
export const SAFETY_EVENTS = [
  { type: "error", ...flat },
  { type: "response.failed", response: { status: "failed", error: MISALIGNMENT } },
];
