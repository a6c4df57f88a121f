// Gemini's thought signatures, which its own API and its Chat Completions endpoint both check.
import { refuse } from "./strict.js";
import { newSignature } from "./wire.js";

/** The documented values for a call that Gemini did not make. The field holds bytes, so some SDKs encode them. */
const PLACEHOLDERS = ["skip_thought_signature_validator", "context_engineering_is_the_way_to_go"].flatMap((text) => [
  text,
  btoa(text),
]);

export const needsSignatures = (model) => /^(models\/)?gemini-[3-9]/.test(model);

export function sign(issued) {
  const signature = newSignature();
  issued.set(signature, {});
  return signature;
}

/** False for no signature or a placeholder. Any other that this server did not issue is refused. */
export function isGenuine(signature, issued) {
  if (!signature || PLACEHOLDERS.includes(signature)) return false;
  return issued.has(signature) || refuse("Corrupted thought signature.");
}

export function refuseUnsigned(name, index) {
  refuse(
    "Function call is missing a thought_signature in functionCall parts. This is required for tools to work correctly, " +
      "and missing thought_signature may lead to degraded model performance. " +
      `Additional data, function call \`default_api:${name}\` , position ${index + 1}. ` +
      "Please refer to https://ai.google.dev/gemini-api/docs/thought-signatures for more details.",
  );
}
