/** Keeps the start and the end of a stream within a fixed amount of memory. */
export class BoundedOutput {
  readonly #head: Buffer[] = [];
  #tail: Buffer[] = [];
  #headBytes = 0;
  #tailBytes = 0;
  #totalBytes = 0;

  constructor(private readonly halfBytes: number) {}

  push(chunk: Buffer): void {
    this.#totalBytes += chunk.length;
    const forHead = chunk.subarray(0, this.halfBytes - this.#headBytes);
    if (forHead.length > 0) this.#head.push(forHead);
    this.#headBytes += forHead.length;
    if (forHead.length < chunk.length) this.#tail.push(chunk.subarray(forHead.length));
    this.#tailBytes += chunk.length - forHead.length;
    if (this.#tailBytes < 2 * this.halfBytes) return;
    // Whole chunks are dropped, without copying.
    let dropped = 0;
    for (const old of this.#tail) {
      if (this.#tailBytes - old.length < this.halfBytes) break;
      this.#tailBytes -= old.length;
      dropped++;
    }
    this.#tail = this.#tail.slice(dropped);
  }

  toString(): string {
    const tail = Buffer.concat(this.#tail).subarray(-this.halfBytes);
    const lost = this.#totalBytes - this.#headBytes - tail.length;
    const gap = Buffer.from(lost > 0 ? `\n[${lost} bytes of output were not kept]\n` : "");
    return Buffer.concat([...this.#head, gap, tail]).toString();
  }
}
