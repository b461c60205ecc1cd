// One database of one server, with or without the cases' indexes, that answers cases in a comparable form.
import { BSON, Double, UUID } from 'mongodb';
import { Connection, EXACT, Refusal } from './connection.js';
import { isDocument, show } from './notation.js';

const SESSION = { id: new UUID() };
const WRITES = ['insert', 'update', 'delete', 'findAndModify'];

/** For values that never change and are asked about often. */
function remembered(compute) {
  const known = new WeakMap();
  return (value) => known.get(value) ?? known.set(value, compute(value)).get(value);
}

const bytesOf = remembered((document) => BSON.serialize(document).toString('latin1'));
const showOnce = remembered(show);

const inAnyOrder = (all) =>
  all
    .map((value) => [all.length > 1 && show(value), value])
    .sort(([a], [b]) => (a < b ? -1 : Number(a > b)))
    .map(([, value]) => value);

/** $currentDate writes only to "clock". Its type is compared, as its value cannot be. */
function withoutClock(document) {
  return isDocument(document) && document.clock ? { ...document, clock: document.clock.constructor.name } : document;
}

/** Whether a field that $set overwrites keeps its place is undefined: mongod drops it first if no stage reads it. */
function mayReorderFields({ pipeline }) {
  return Array.isArray(pipeline) && pipeline.slice(0, -1).some((stage) => stage?.$set ?? stage?.$addFields);
}

/** A projection that an index covers has its fields in the index's order, so their order depends on the plan. */
function mayBeCovered({ command: { projection, pipeline }, indexes }) {
  const projections = Array.isArray(pipeline) ? pipeline.map((stage) => stage?.$project) : [projection];
  return projections.filter(isDocument).some((spec) => {
    const paths = Object.keys(spec).filter((path) => spec[path] !== 0);
    const holds = (key, path) => Object.keys(key).some((field) => `${path}.`.startsWith(`${field}.`.replace('$**.', '')));
    return paths.length > 0 && indexes.some(({ key }) => paths.every((path) => holds(key, path)));
  });
}

function withSortedFields(value) {
  if (!isDocument(value)) {
    return value;
  }
  const fields = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(fields.map(([name, each]) => [name, withSortedFields(each)]));
}

/** A time series does not keep the order of a reading's fields, and $facet gives readings in arrays. */
function withSortedReadings(row) {
  const sorted = (value) => (Array.isArray(value) ? value.map(withSortedFields) : value);
  return withSortedFields(Object.fromEntries(Object.entries(row).map(([name, each]) => [name, sorted(each)])));
}

const readingText = remembered((reading) => bytesOf(withSortedFields(reading)));

/** The last bit of a group's sum, mean or deviation depends on which of its two engines mongod uses. */
function withRoundedTotals({ pipeline }, documents) {
  const stages = Array.isArray(pipeline) ? pipeline : [];
  const outputs = stages.flatMap((stage) => Object.entries(stage?.$group ?? stage?.$bucket?.output ?? {}));
  const totals = outputs.filter(([, spec]) => spec?.$sum ?? spec?.$avg ?? spec?.$stdDevPop ?? spec?.$stdDevSamp);
  for (const [name] of totals) {
    for (const document of documents.filter((each) => each[name]?._bsontype === 'Double')) {
      document[name] = new Double(Number(document[name].value.toPrecision(12)));
    }
  }
  return documents;
}

/** A group of mongod's may give {"": MaxKey} in place of MaxKey, and likewise MinKey. */
function withBareKeys(value) {
  if (!isDocument(value)) {
    return Array.isArray(value) ? value.map(withBareKeys) : value;
  }
  if (['MinKey', 'MaxKey'].includes(value['']?._bsontype)) {
    return value[''];
  }
  return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, withBareKeys(each)]));
}

/** Each server words its own messages. */
function withoutProse(value) {
  if (!isDocument(value)) {
    return Array.isArray(value) ? value.map(withoutProse) : value;
  }
  const entry = ([name, each]) => [name, ['reason', 'errmsg'].includes(name) ? '' : withoutProse(each)];
  return Object.fromEntries(Object.entries(value).map(entry));
}

export function writes({ command }) {
  const last = Array.isArray(command.pipeline) ? command.pipeline.at(-1) : undefined;
  return WRITES.includes(Object.keys(command)[0]) || Boolean(last?.$out ?? last?.$merge);
}

/** The commands that give a collection these documents and no others. */
const refill = (collection, documents) => [
  { delete: collection, deletes: [{ q: {}, limit: 0 }] },
  ...(documents.length > 0 ? [{ insert: collection, documents }] : []),
];
const refillSource = remembered((documents) => refill('c', documents));

const HOLD_BACK = { collMod: 'c', index: { name: 'held', removal: { paused: true } } };

/**
 * Inserts expired documents that mix the fields of these, so that their entries lie among those of the live ones. No
 * answer may show that they are there. An index may refuse some.
 */
const insertExpired = remembered((documents) => {
  const mixed = (document, position) => ({
    ...Object.fromEntries(Object.keys(document).map((name, n) => [name, documents[(position + n) % documents.length][name]])),
    _id: position - 0.25,
    until: new Date(0),
  });
  return { insert: 'c', documents: documents.map(mixed), ordered: false };
});

export class Target {
  #connection;
  #indexed;
  #validates;
  #holdsExpired;
  #loaded = {};
  #packed;

  /**
   * Each `lane` has its own database. If it `validates`, it checks the indexes after each write. If it `holdsExpired`,
   * which only Ebb can, it keeps expired documents beside those of a case with the index "held".
   */
  constructor(server, { indexed, validates = false, holdsExpired = false, lane = 0 }) {
    this.#connection = new Connection(server.port, `${indexed ? 'indexed' : 'plain'}${lane}`);
    this.#indexed = indexed;
    this.#validates = validates;
    this.#holdsExpired = holdsExpired;
  }

  /**
   * Runs the command on the case's documents. The answer is {error: code}, or what was returned and what changed.
   * Cases that write may overlap, since each sends all its commands at once. So may reads of the same documents.
   */
  async answer(example) {
    const [, answer] = await Promise.all([this.#load(example), this.#perform(example).catch(asAnswer)]);
    return answer;
  }

  #load({ documents, indexes, options }) {
    const isIndexed = this.#indexed && indexes.length > 0;
    const definition = [isIndexed && showOnce(indexes), options && showOnce(options)].join();
    const holds = this.#holdsExpired && documents.length > 0 && indexes.some(({ name }) => name === 'held');
    const commands = [];
    if (this.#loaded.definition !== definition) {
      commands.push({ drop: 'c' }, { create: 'c', ...options }, ...(isIndexed ? [{ createIndexes: 'c', indexes }] : []));
    }
    if (commands.length > 0 || this.#loaded.documents !== documents) {
      const [clear, ...fill] = refillSource(documents);
      commands.push(clear, ...(holds ? [HOLD_BACK, insertExpired(documents)] : []), ...fill);
    }
    // One of Ebb's targets begins each round with packed readings. The other has the rows that inserts leave.
    if (options?.timeseries && this.#validates && this.#packed !== documents) {
      commands.push({ compact: 'c' });
      this.#packed = documents;
    }
    this.#loaded = { definition, documents };
    return this.#prepare(commands);
  }

  /** The commands must succeed. */
  async #prepare(commands) {
    const replies = await Promise.all(commands.map((command) => this.#connection.run(command))).catch((cause) => {
      throw new Error(`could not set up a case: ${cause.message}`, { cause });
    });
    const failure = replies.find((reply, i) => reply.writeErrors && commands[i].ordered !== false);
    if (failure) {
      throw new Error(`could not set up a case: ${show(failure)}`);
    }
  }

  #perform(example) {
    const { hint, ...command } = example.command;
    const first = command.pipeline?.[0];
    Object.assign(
      command,
      hint && this.#indexed && { hint },
      first?.$currentOp && { $db: 'admin' },
      first?.$listLocalSessions && { lsid: SESSION },
    );
    if (!writes(example)) {
      return this.#read(command, example);
    }
    return command.pipeline ? this.#writeOut(command, example.documents) : this.#write(command, example);
  }

  async #read(command, example) {
    const reply = await this.#connection.run(command);
    if (!reply.cursor) {
      return reply.values ? { returned: inAnyOrder(reply.values) } : { n: reply.n };
    }
    const returned = reply.cursor.firstBatch;
    const collection = reply.cursor.ns.replace(/^\w+\./, '');
    for (let { id } = reply.cursor; !id.isZero(); ) {
      const { cursor } = await this.#connection.run({ getMore: id, collection, batchSize: 3 });
      returned.push(...cursor.nextBatch);
      id = cursor.id;
    }
    const rounded = withRoundedTotals(command, command.pipeline ? withBareKeys(returned) : returned);
    const isShuffled = mayReorderFields(command) || mayBeCovered(example);
    const sorting = example.options?.timeseries ? withSortedReadings : isShuffled && withSortedFields;
    const comparable = sorting ? rounded.map(sorting) : rounded;
    return { returned: example.ordered ? comparable : inAnyOrder(comparable) };
  }

  async #write(command, { documents, validator, options }) {
    this.#loaded.documents = undefined;
    const [, reply, , changes, check] = await Promise.all([
      validator && this.#connection.run({ collMod: 'c', validator }),
      this.#connection.run(command),
      validator && this.#prepare([{ collMod: 'c', validator: {} }]),
      options?.timeseries ? this.#changedReadings(documents) : this.#changes('c', documents),
      this.#validates && this.#connection.run({ validate: 'c' }),
    ]);
    const { n, nModified, upserted, lastErrorObject, value, writeErrors } = reply;
    if (writeErrors && command.updates?.[0].multi) {
      // Which document failed first, and so the code and what was changed before it, is undefined.
      return { error: documents.length > 1 ? 'any' : Number(writeErrors[0].code) };
    }
    const refused = writeErrors?.map(({ index, code, errInfo }) => ({
      index,
      code,
      ...(errInfo && { errInfo: withoutProse(errInfo) }),
    }));
    const invalid = check && !check.valid ? true : undefined;
    const parts = { n, nModified, upserted, lastErrorObject, value: withoutClock(value), refused, invalid };
    return { ...Object.fromEntries(Object.entries(parts).filter(([, part]) => part !== undefined)), ...changes };
  }

  async #writeOut(command, documents) {
    const before = documents.filter((_, position) => position % 2 === 0);
    const [, , { replaced, written }] = await Promise.all([
      this.#prepare(refill('out', before)),
      this.#connection.run(command),
      this.#changes('out', before),
    ]);
    return { replaced, written: mayReorderFields(command) ? inAnyOrder(written.map(withSortedFields)) : written };
  }

  async #changedReadings(before) {
    const { cursor } = await this.#connection.run({ find: 'c' });
    const gone = new Map(before.map((reading) => [readingText(reading), reading._id]));
    const written = cursor.firstBatch.filter((reading) => !gone.delete(readingText(reading))).map(withSortedFields);
    return { replaced: inAnyOrder([...gone.values()]), written: inAnyOrder(written) };
  }

  async #changes(collection, before) {
    const { cursor } = await this.#connection.run({ find: collection }, { fieldsAsRaw: { firstBatch: true } });
    const gone = new Map(before.map((document) => [bytesOf(document), document._id]));
    const written = cursor.firstBatch
      .filter((bytes) => !gone.delete(bytes.toString('latin1')))
      .map((bytes) => withoutClock(BSON.deserialize(bytes, EXACT)));
    return { replaced: inAnyOrder([...gone.values()]), written: inAnyOrder(written) };
  }
}

function asAnswer(error) {
  if (error instanceof Refusal) {
    return { error: error.code };
  }
  if (BSON.BSONError.isBSONError(error)) {
    return { unreadable: error.message };
  }
  throw error;
}
