// Restores to random moments of a followed history, and compares with what had been acknowledged by each.
// $EBB_SEED picks the writes and the moments, and $EBB_MOMENTS says how many of those to try.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import { MongoNetworkError } from 'mongodb';
import { Random } from '../differential/generate/random.js';
import { Power } from '../durability/power.js';
import { Follower, awaitStored, newDirectory, startRestored } from './support/follower.js';
import { Server, ids, waitFor } from './support/index.js';
import { ReplicaSet, privateHost } from './support/replica-set.js';

const SEED = Number(process.env.EBB_SEED ?? 1);
const MOMENTS = Number(process.env.EBB_MOMENTS ?? 3);
const STEPS = 25;
const PADDING = 'large enough to be patched '.repeat(400);
const NOT_WRITABLE_PRIMARY = 10107;

/** For a command that the driver does not send again after an election. */
function onPrimary(command) {
  const isElection = (error) => error instanceof MongoNetworkError || error.code === NOT_WRITABLE_PRIMARY;
  return waitFor('a primary', () => command().then(() => true, (error) => assert.ok(isElection(error), error)));
}

/** Writes one thing at a time to two collections of its own, in two databases, and knows them after each. */
class Writer {
  history = [{ sent: 0, acknowledged: 0, contents: [[], []] }];
  #random;
  #documents = [new Map(), new Map()];

  constructor(number) {
    this.name = `c${number}`;
    this.#random = new Random(SEED * 100 + number);
  }

  collections(client) {
    return ['left', 'right'].map((database) => client.db(database).collection(this.name));
  }

  async #put(collection, side, _id, session) {
    const n = this.history.length;
    const padding = _id % 3 === 0 ? PADDING : '';
    await collection.updateOne({ _id }, { $set: { n }, $setOnInsert: { padding } }, { upsert: true, session });
    this.#documents[side].set(_id, n);
  }

  async step(client) {
    const both = this.collections(client);
    const [side, _id, kind] = [this.#random.int(0, 1), this.#random.int(0, 9), this.#random.int(0, 19)];
    const sent = Date.now();
    if (kind < 8) {
      await this.#put(both[side], side, _id);
    } else if (kind < 15) {
      const putBoth = async (session) => {
        await this.#put(both[0], 0, _id, session);
        await this.#put(both[1], 1, _id, session);
      };
      await client.withSession((session) => session.withTransaction(putBoth));
    } else if (kind < 17) {
      await both[side].deleteOne({ _id });
      this.#documents[side].delete(_id);
    } else if (kind < 19) {
      await onPrimary(() => both[side].createIndex({ n: 1 }));
    } else {
      await onPrimary(() => both[side].drop());
      this.#documents[side].clear();
    }
    const contents = this.#documents.map((documents) => [...documents].sort(([a], [b]) => a - b));
    this.history.push({ sent, acknowledged: Date.now(), contents });
  }

  /** Only the write that was under way at that moment may or may not be there. */
  async check(client, moment) {
    const found = [];
    for (const collection of this.collections(client)) {
      const documents = await collection.find({}, { sort: { _id: 1 } }).toArray();
      documents.forEach(({ _id, padding }) => assert.equal(padding, _id % 3 === 0 ? PADDING : ''));
      found.push(documents.map(({ _id, n }) => [_id, n]));
      if (documents.length > 0) {
        assert.deepEqual((await client.db(collection.dbName).command({ validate: this.name })).errors, []);
      }
    }
    const first = this.history.findLastIndex(({ acknowledged }) => acknowledged <= moment);
    const last = this.history.findLastIndex(({ sent }) => sent <= moment);
    if (!this.history.slice(first + 1, last + 1).some(({ contents }) => isDeepStrictEqual(contents, found))) {
      assert.deepEqual(found, this.history[first].contents, `seed ${SEED}: ${this.name} after write ${first}`);
    }
  }
}

/** Writes before, between and after the faults. Each is given the follower, and may return another. */
async function followAndRestore(t, uri, clientOf, faults) {
  const directory = newDirectory();
  const writers = [0, 1, 2].map((number) => new Writer(number));
  const write = async (writer) => {
    for (let step = 0; step < STEPS; step++) {
      await writer.step(clientOf());
    }
  };
  const busy = Promise.all(writers.map(write)); // The base is taken under writes.
  let follower = await Follower.start(t, uri, directory);
  const began = Date.now();
  await busy;
  for (const fault of [...faults, () => {}]) {
    await Promise.all(writers.map(write));
    follower = (await fault(follower, directory)) ?? follower;
  }
  await follower.stop();

  const random = new Random(SEED);
  const times = writers.flatMap(({ history }) => history.map(({ acknowledged }) => acknowledged));
  const moments = random.some(MOMENTS, MOMENTS, times.filter((time) => time > began));
  for (const moment of [...moments, undefined]) {
    const restored = await startRestored(t, directory, moment && new Date(moment));
    for (const writer of writers) {
      await writer.check(restored.client, moment ?? Infinity);
    }
    await restored.close();
  }
}

describe('a restore has exactly what was acknowledged by its moment', { concurrency: true }, () => {
  test('of a single server, across its restarts and those of the follower', async (t) => {
    const server = await Server.start({ host: privateHost() });
    t.after(() => server.close());
    await followAndRestore(t, server.uri, () => server.client, [
      () => server.restart({ kill: true, port: server.port }),
      async (follower, directory) => {
        await follower.kill();
        await server.restart({ port: server.port });
        const next = await Follower.start(t, server.uri, directory);
        assert.match(next.output, /^Following again, with no gap/);
        return next;
      },
    ]);
  });

  test('of a set, across a step-down and the loss of the primary', async (t) => {
    const set = new ReplicaSet();
    t.after(() => set.close());
    await set.initiate(3);
    await set.awaitHealth();
    await followAndRestore(t, set.uri, () => set.client, [
      async () => void (await (await set.primary()).admin({ replSetStepDown: 60 })),
      async () => {
        await (await set.primary()).stop();
        await set.primary();
      },
    ]);
  });

  test('and no commit that a loss of power took back from the server', async (t) => {
    const power = new Power();
    const server = await Server.start({ host: privateHost(), wrapper: power.wrapper, args: ['--dbpath', power.dbpath] });
    t.after(() => server.close().finally(() => power.close()));
    const ask = (more) => server.db('admin').command({ backupLog: 1, ...more }, { useBigInt64: true });
    const { log, number, time } = await ask();
    await server.db().collection('c').insertOne({ _id: 'handed out' });
    assert.ok(Buffer.from((await ask({ log, number, time })).bytes.value()).includes('handed out'));
    await server.kill();
    power.cut();
    await server.launch({ port: server.port });
    assert.deepEqual(await ids(server.db().collection('c')), ['handed out']);

    const directory = newDirectory();
    const follower = await Follower.start(t, server.uri, directory);
    let written = 0;
    const writing = (async () => {
      for (; ; written++) {
        await server.db().collection('c').insertOne({ _id: written });
      }
    })().catch(() => {});
    await waitFor('some writes', () => written > 20);
    await awaitStored(directory);
    await server.kill();
    await writing;
    power.cut();
    await server.launch({ port: server.port });
    await server.db().collection('c').insertOne({ _id: 'after' });
    await awaitStored(directory);
    await follower.stop();
    assert.doesNotMatch(follower.output, /gap:/);
    const restored = await startRestored(t, directory);
    assert.deepEqual(await ids(restored.db().collection('c')), await ids(server.db().collection('c')));
  });
});
