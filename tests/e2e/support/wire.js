// MongoDB's messages made by hand, for what no driver sends.
import { once } from 'node:events';
import { connect } from 'node:net';
import { BSON } from 'mongodb';

export const OP = { REPLY: 1, QUERY: 2004, COMPRESSED: 2012, MSG: 2013 };
export const FLAG = { CHECKSUM: 1, MORE_TO_COME: 2, EXHAUST_ALLOWED: 1 << 16 };
export const HEADER_SIZE = 16;

export function int32(number) {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32LE(number >>> 0);
  return bytes;
}

export function crc32c(bytes) {
  let crc = ~0;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) {
      crc = (crc >>> 1) ^ (crc & 1 ? 0x82f63b78 : 0);
    }
  }
  return ~crc >>> 0;
}

export function frame(opcode, ...parts) {
  const contents = Buffer.concat(parts);
  return Buffer.concat([int32(HEADER_SIZE + contents.length), int32(7), int32(0), int32(opcode), contents]);
}

/** A section of kind 0, from a document or from its bytes. */
export function body(document) {
  return Buffer.concat([Buffer.of(0), Buffer.isBuffer(document) ? document : BSON.serialize(document)]);
}

/** A section of kind 1. */
export function sequence(name, documents) {
  const contents = Buffer.concat([Buffer.from(`${name}\0`), ...documents.map((document) => BSON.serialize(document))]);
  return Buffer.concat([Buffer.of(1), int32(4 + contents.length), contents]);
}

export function message(sections, flags = 0) {
  const checksumRoom = Buffer.alloc(flags & FLAG.CHECKSUM ? 4 : 0);
  const bytes = frame(OP.MSG, int32(flags), ...sections, checksumRoom);
  if (flags & FLAG.CHECKSUM) {
    bytes.writeUInt32LE(crc32c(bytes.subarray(0, -4)), bytes.length - 4);
  }
  return bytes;
}

/** The document of an OP_MSG or OP_REPLY. */
export function documentOf(reply) {
  const start = HEADER_SIZE + (reply.readInt32LE(12) === OP.REPLY ? 20 : 5);
  return BSON.deserialize(reply.subarray(start, start + reply.readInt32LE(start)));
}

/** One connection to the server on this machine, closed when the test `t` ends. */
export class Wire {
  #socket;
  #chunks;
  #pending = Buffer.alloc(0);

  static async open(t, port, host = '127.0.0.1') {
    const wire = new Wire();
    wire.#socket = connect({ port, host, noDelay: true });
    t.after(() => wire.close());
    await once(wire.#socket, 'connect');
    wire.#socket.on('error', () => {});
    wire.#chunks = wire.#socket[Symbol.asyncIterator]();
    return wire;
  }

  send(bytes) {
    return new Promise((resolve) => this.#socket.write(bytes, resolve));
  }

  /** The next whole message, or null if the server ends the connection instead. */
  async receive() {
    while (this.#pending.length < 4 || this.#pending.length < this.#pending.readInt32LE(0)) {
      const { value, done } = await this.#chunks.next().catch(() => ({ done: true }));
      if (done) {
        return null;
      }
      this.#pending = Buffer.concat([this.#pending, value]);
    }
    const whole = this.#pending.subarray(0, this.#pending.readInt32LE(0));
    this.#pending = this.#pending.subarray(whole.length);
    return whole;
  }

  async exchange(bytes) {
    await this.send(bytes);
    return this.receive();
  }

  /** The reply's document, or null if the server ends the connection instead. */
  async command(document, ...sequences) {
    const reply = await this.exchange(message([body({ ...document, $db: document.$db ?? 'admin' }), ...sequences]));
    return reply && documentOf(reply);
  }

  close() {
    this.#socket.destroy();
  }
}
