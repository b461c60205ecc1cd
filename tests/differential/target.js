// One database of one server, with or without the cases' indexes, that answers cases in a comparable form.
import { MongoNetworkError, MongoServerError } from 'mongodb';
import { isDocument, show, showOnce } from './notation.js';

const EXACT = { promoteValues: false, bsonRegExp: true };
const WRITES = ['insert', 'update', 'delete', 'findAndModify'];

const inAnyOrder = (all) =>
  all
    .map((value) => [show(value), value])
    .sort(([a], [b]) => (a < b ? -1 : Number(a > b)))
    .map(([, value]) => value);

/** $currentDate writes only to "clock". Its type is compared, as its value cannot be. */
function withoutClock(document) {
  return isDocument(document) && document.clock ? { ...document, clock: document.clock.constructor.name } : document;
}

/** Each server words its own messages. */
function withoutProse(value) {
  if (!isDocument(value)) {
    return Array.isArray(value) ? value.map(withoutProse) : value;
  }
  const entry = ([name, each]) => [name, ['reason', 'errmsg'].includes(name) ? '' : withoutProse(each)];
  return Object.fromEntries(Object.entries(value).map(entry));
}

export class Target {
  #server;
  #name;
  #db;
  #indexed;
  #loaded = {};

  constructor(server, { indexed }) {
    this.#server = server;
    this.#indexed = indexed;
    this.#name = indexed ? 'indexed' : 'plain';
  }

  /** Runs the command on the case's documents. The answer is {error: code}, or what was returned and what changed. */
  async answer({ documents, indexes, command, ordered, validator }) {
    if (!this.#indexed && command.hint) {
      command = { ...command };
      delete command.hint;
    }
    try {
      await this.#load(documents, this.#indexed ? showOnce(indexes) : '[]', indexes);
      if (validator) {
        await this.#run({ collMod: 'c', validator });
        return await this.#write(command, documents).finally(() => this.#run({ collMod: 'c', validator: {} }));
      }
      if (WRITES.includes(Object.keys(command)[0])) {
        return await this.#write(command, documents);
      }
      const last = command.pipeline?.at?.(-1);
      return await (last?.$out || last?.$merge ? this.#writeOut(command, documents) : this.#read(command, ordered));
    } catch (error) {
      if (error instanceof MongoServerError) {
        return { error: Number(error.code) };
      }
      if (error instanceof MongoNetworkError) {
        return { crash: await this.#revive() };
      }
      return { unreadable: error.message };
    }
  }

  #run(command) {
    this.#db ??= this.#server.db(this.#name);
    return (command.pipeline?.[0]?.$currentOp ? this.#server.db('admin') : this.#db).command(command, EXACT);
  }

  async #load(documents, indexesText, indexes) {
    if (this.#loaded.indexesText !== indexesText) {
      this.#loaded = {};
      await this.#run({ drop: 'c' });
      await this.#run(indexesText === '[]' ? { create: 'c' } : { createIndexes: 'c', indexes });
    }
    if (this.#loaded.documents !== documents) {
      this.#loaded = { indexesText };
      await this.#fill('c', documents);
      this.#loaded.documents = documents;
    }
  }

  async #fill(collection, documents) {
    await this.#run({ delete: collection, deletes: [{ q: {}, limit: 0 }] });
    if (documents.length > 0) {
      const { writeErrors } = await this.#run({ insert: collection, documents });
      if (writeErrors) {
        throw new Error(`loading failed with code ${writeErrors[0].code}`);
      }
    }
  }

  async #read(command, ordered) {
    const reply = await this.#run(command);
    if (!reply.cursor) {
      return reply.values ? { returned: inAnyOrder(reply.values) } : { n: reply.n };
    }
    const returned = reply.cursor.firstBatch;
    for (let { id } = reply.cursor; !id.isZero();) {
      const { cursor } = await this.#run({
        getMore: id,
        collection: reply.cursor.ns.replace(/^\w+\./, ''),
        batchSize: 3,
      });
      returned.push(...cursor.nextBatch);
      id = cursor.id;
    }
    return { returned: ordered ? returned : inAnyOrder(returned) };
  }

  async #write(command, documents) {
    this.#loaded.documents = undefined;
    const { n, nModified, upserted, lastErrorObject, value, writeErrors } = await this.#run(command);
    if (writeErrors && command.updates?.[0].multi) {
      // Which document failed first, and so the code and what was changed before it, is undefined.
      return { error: documents.length > 1 ? 'any' : Number(writeErrors[0].code) };
    }
    const refused = writeErrors?.map(({ index, code, errInfo }) => ({
      index,
      code,
      ...(errInfo && { errInfo: withoutProse(errInfo) }),
    }));
    const parts = { n, nModified, upserted, lastErrorObject, value: withoutClock(value), refused };
    const changes = await this.#changes('c', documents);
    if (changes.replaced.length + changes.written.length === 0) {
      this.#loaded.documents = documents;
    }
    if (this.#indexed && !this.#server.isReference && !(await this.#run({ validate: 'c' })).valid) {
      parts.invalid = true;
    }
    return { ...Object.fromEntries(Object.entries(parts).filter(([, part]) => part !== undefined)), ...changes };
  }

  async #writeOut(command, documents) {
    const before = documents.filter((_, position) => position % 2 === 0);
    await this.#fill('out', before);
    await this.#run(command);
    return this.#changes('out', before);
  }

  async #changes(collection, before) {
    const after = (await this.#read({ find: collection }, true)).returned.map(withoutClock);
    const missingFrom = (all) => {
      const texts = new Set(all.map(showOnce));
      return (document) => !texts.has(showOnce(document));
    };
    const replaced = before.filter(missingFrom(after)).map(({ _id }) => _id);
    return { replaced: inAnyOrder(replaced), written: inAnyOrder(after.filter(missingFrom(before))) };
  }

  /** Returns the last words of a server that has died, and starts it again. */
  async #revive() {
    const words = await this.#server.kill().then(
      () => 'the server dropped the connection',
      (error) => error.message,
    );
    await this.#server.launch();
    this.#db = undefined;
    return words;
  }
}
