/** The small part of Postgres's wire protocol that the pooler has to speak itself. */

function message(type: string, body: Buffer): Buffer {
  const header = Buffer.alloc(5, type);
  header.writeInt32BE(body.length + 4, 1);
  return Buffer.concat([header, body]);
}

/** AuthenticationOk and ReadyForQuery. The socket's folder is private, so there is no password. */
export const WELCOME = Buffer.concat([message("R", Buffer.alloc(4)), message("Z", Buffer.from("I"))]);

export const simpleQuery = (sql: string): Buffer => message("Q", Buffer.from(`${sql}\0`));

export const fatalError = (text: string): Buffer => message("E", Buffer.from(`SFATAL\0C58000\0M${text}\0\0`));

/** Whether a response ends with ReadyForQuery outside any transaction. */
export const endsIdle = (response: Uint8Array): boolean => response.at(-1) === "I".charCodeAt(0);

/**
 * Splits a client's bytes into its start-up packet and then whole exchanges, each ending with Sync or Query. Forwarding
 * part of an exchange would let two clients share the backend's one unnamed statement.
 */
export async function* exchanges(socket: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let chunks: Buffer[] = [];
  let buffered = 0;
  let needed = 5;
  let scanned = 0;
  let typeBytes = 0; // The start-up packet alone has no type.
  for await (const chunk of socket) {
    chunks.push(chunk);
    buffered += chunk.length;
    if (buffered < needed) continue;
    let bytes = Buffer.concat(chunks);
    for (;;) {
      needed = scanned + 5;
      if (bytes.length < needed) break;
      needed = scanned + typeBytes + Math.max(4, bytes.readInt32BE(scanned + typeBytes));
      if (bytes.length < needed) break;
      const type = bytes.toString("latin1", scanned, scanned + typeBytes);
      if (type === "X") return;
      scanned = needed;
      if (type !== "" && type !== "S" && type !== "Q") continue;
      yield bytes.subarray(0, scanned);
      bytes = bytes.subarray(scanned);
      scanned = 0;
      typeBytes = 1;
    }
    chunks = [bytes];
    buffered = bytes.length;
  }
}
