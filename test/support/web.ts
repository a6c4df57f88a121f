import { once } from "node:events";
import { createServer } from "node:http";
import sharp from "sharp";
import { onTestFinished } from "vitest";

/**
 * A web server on a free port, which ends with the test.
 * @param pages By path: `[type, body]`, or a function that answers.
 */
export async function serving(pages, address = "127.0.0.1") {
  const asked = [];
  const server = createServer((request, response) => {
    asked.push(request.url);
    const page = pages[request.url] ?? pages["*"];
    if (typeof page === "function") return page(response, request);
    response
      .writeHead(page ? 200 : 404, { "content-type": page?.[0] ?? "text/plain" })
      .end(page?.[1] ?? "No such page.");
  });
  await once(server.listen(0, address), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address();
  return { asked, port, host: `${address}:${port}`, url: `http://${address}:${port}` };
}

export const png = (width, height, background = "red") =>
  sharp({ create: { width, height, channels: 3, background } })
    .png()
    .toBuffer();

/** The pictures in a request to the scripted model. */
export const picturesSent = ({ body }) =>
  body.messages
    .flatMap(({ content }) => (Array.isArray(content) ? content : []))
    .flatMap((part) => (part.image_url ? Buffer.from(part.image_url.url.split(",")[1], "base64") : []));
