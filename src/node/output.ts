import type { Readable } from 'node:stream';
import { StringDecoder } from 'node:string_decoder';

/** Keeps the first `limit` characters of a stream, and reads and drops the rest. */
export class CappedText {
  text = '';
  truncated = false;

  constructor(
    stream: Readable,
    private readonly limit: number,
  ) {
    const decoder = new StringDecoder('utf8');
    stream.on('data', (bytes: Buffer) => {
      if (!this.truncated) this.append(decoder.write(bytes));
    });
    stream.on('end', () => {
      if (!this.truncated) this.append(decoder.end());
    });
  }

  private append(more: string): void {
    this.text += more;
    if (this.text.length <= this.limit) return;
    const splitsPair = (this.text.codePointAt(this.limit - 1) ?? 0) > 0xffff;
    this.text = this.text.slice(0, splitsPair ? this.limit - 1 : this.limit);
    this.truncated = true;
  }
}
