import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/client";
import { canonicalJson, formatBytes, parseJson } from "../../base/text.js";
import type { ActionResult } from "../action.js";

/** Keeps what a model can use of a result: its text, its pictures, and its structured part if that adds anything. */
export function answerOf({ content, structuredContent, isError }: CallToolResult): ActionResult {
  const said = content.flatMap((part) => textOf(part) ?? []);
  const files = content.flatMap((part) => fileIn(part) ?? []);
  const addsData = structuredContent !== undefined && !isRepeat(structuredContent, content, said);
  const withoutFiles = (_key: string, value: unknown) =>
    files.some(({ base64 }) => base64 === value) ? "[the file of this result]" : value;
  const lines = [
    ...said,
    ...files.map(({ mime, base64 }) => {
      const fate = isPicture(mime) ? "" : ", which is not shown";
      return `[${mime} content of ${formatBytes(Buffer.byteLength(base64, "base64"))}${fate}]`;
    }),
    ...(addsData ? [JSON.stringify(structuredContent, withoutFiles)] : []),
  ];
  const text = lines.join("\n") || "(no output)";
  const pictures = files.filter(({ mime }) => isPicture(mime)).map(({ base64 }) => Buffer.from(base64, "base64"));
  return { ok: !isError, text, data: structuredContent ?? parseJson(text) ?? text, pictures };
}

const isPicture = (mime: string) => mime.startsWith("image/");

function textOf(part: ContentBlock): string | undefined {
  if (part.type === "text") return part.text;
  if (part.type === "resource_link") return `[link: ${part.uri}]`;
  return part.type === "resource" && "text" in part.resource ? part.resource.text : undefined;
}

function fileIn(part: ContentBlock): { mime: string; base64: string } | undefined {
  if (part.type === "image" || part.type === "audio") return { mime: part.mimeType, base64: part.data };
  if (part.type !== "resource" || !("blob" in part.resource)) return undefined;
  return { mime: part.resource.mimeType ?? "binary", base64: part.resource.blob };
}

/** Whether the structured part repeats the text, as the protocol asks. Many servers wrap the text in one field. */
function isRepeat(structured: unknown, content: ContentBlock[], said: string[]): boolean {
  const values = structured instanceof Object ? Object.values(structured) : [];
  const forms = [structured, ...(values.length === 1 ? values : [])].map((form) => canonicalJson(form));
  return [content, ...said, ...said.map(parseJson)].some((shown) => forms.includes(canonicalJson(shown)));
}
