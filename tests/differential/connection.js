// A connection that sends commands without waiting for earlier replies. The server runs them in order. A driver would
// wait for each, which makes a comparison several times slower.
import { connect } from 'node:net';
import { BSON } from 'mongodb';
import { HEADER_SIZE, body, message } from '../e2e/support/wire.js';
import { show } from './notation.js';

export const EXACT = { promoteValues: false, bsonRegExp: true };
/** mongod may quote half a character in a message. */
const MESSAGES_UNCHECKED = { utf8: { errmsg: false, writeErrors: false } };
const BODY_OFFSET = HEADER_SIZE + 5;

/** A reply with ok: 0. */
export class Refusal extends Error {
  constructor({ errmsg, code }) {
    super(errmsg);
    this.code = Number(code);
  }
}

/** It lasts until the server stops. */
export class Connection {
  #socket;
  #database;
  #waiting = [];
  #unread = Buffer.alloc(0);
  #messages = new WeakMap();

  constructor(port, database) {
    this.#database = database;
    this.#socket = connect({ port, host: '127.0.0.1', noDelay: true });
    this.#socket.on('data', (bytes) => this.#receive(bytes));
    this.#socket.on('error', () => {}); // "close" follows.
    this.#socket.on('close', () => {
      const lost = new Error(`the server hung up before it answered ${show(this.#waiting[0]?.command)}`);
      this.#waiting.splice(0).forEach(({ reject }) => reject(lost));
    });
  }

  /** The command must never change, as its bytes are kept for the next time. `options` go to BSON.deserialize. */
  async run(command, options = EXACT) {
    if (this.#socket.destroyed) {
      throw new Error('the server has hung up');
    }
    if (!this.#messages.has(command)) {
      this.#messages.set(command, message([body({ ...command, $db: command.$db ?? this.#database })]));
    }
    if (!this.#socket.writableCorked) {
      this.#socket.cork();
      setImmediate(() => this.#socket.uncork());
    }
    this.#socket.write(this.#messages.get(command));
    const bytes = await new Promise((resolve, reject) => this.#waiting.push({ command, resolve, reject }));
    const reply = BSON.deserialize(bytes, { ...options, validation: MESSAGES_UNCHECKED });
    if (Number(reply.ok) !== 1) {
      throw new Refusal(reply);
    }
    return reply;
  }

  #receive(bytes) {
    this.#unread = Buffer.concat([this.#unread, bytes]);
    while (this.#unread.length >= 4 && this.#unread.length >= this.#unread.readInt32LE(0)) {
      const size = this.#unread.readInt32LE(0);
      this.#waiting.shift().resolve(this.#unread.subarray(BODY_OFFSET, size));
      this.#unread = this.#unread.subarray(size);
    }
  }
}
