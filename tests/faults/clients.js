// The clients of the fault run. Each makes one step at a time, remembers what was acknowledged, and checks it at the end.
// A step that fails may or may not have taken effect; one that succeeds must have, exactly once.
import assert from 'node:assert/strict';
import { MongoError } from 'mongodb';
import { waitFor } from '../e2e/support/index.js';

export const SKEW_MAX_MS = 2000;

const STEPS_A_DOCUMENT = 50;
const LOGINS = 20;
const LOGIN_LIFETIME_MS = 8000;
const BATCH_SIZE = 600;
// Lost or stepped-down primaries, shutdowns, and members that are neither primary nor secondary.
const FAILOVER_CODES = [91, 189, 10107, 11600, 11602, 13435, 13436];
// The driver passes on the socket's own error if a connection closes as it writes.
const SOCKET_CODES = ['EPIPE', 'ECONNRESET'];

/** The result of a request; or nothing, if a fault has left its outcome unknown. Any other error ends the run. */
export async function attempt(request, alsoExpected = []) {
  try {
    return await request;
  } catch (error) {
    const code = error.errorResponse?.code ?? error.code;
    const isFromServer = typeof code === 'number';
    const isLost = error instanceof MongoError || SOCKET_CODES.includes(code);
    if (isFromServer ? [...FAILOVER_CODES, ...alsoExpected].includes(code) : isLost) {
      return undefined;
    }
    throw error;
  }
}

/** Each step raises a field of its own, so a lost write reads 0 and a doubled one 2. */
export function ledger(db, name) {
  const collection = db.collection('ledger');
  const acknowledged = [];
  const place = (step) => ({ _id: `${name}-${Math.floor(step / STEPS_A_DOCUMENT)}` });
  return {
    pauseMs: 20,
    async step() {
      const step = acknowledged.length;
      const result = await attempt(collection.updateOne(place(step), { $inc: { [`s${step}`]: 1 } }, { upsert: true }));
      acknowledged.push(result !== undefined);
      return result;
    },
    async check() {
      const counts = Object.assign({}, ...(await collection.find({ _id: new RegExp(`^${name}-`) }).toArray()));
      acknowledged.forEach((known, step) => {
        const count = counts[`s${step}`] ?? 0;
        assert.ok(count === 1 || (count === 0 && !known), `step ${step} of ${name} took effect ${count} times`);
      });
    },
  };
}

/** Takes numbers from one counter, and reads each back from a secondary in the same session. */
export function tickets(db) {
  const collection = db.collection('tickets');
  const session = db.client.startSession();
  const options = { upsert: true, returnDocument: 'after', session };
  let last = 0;
  let unknown = 0;
  return {
    pauseMs: 20,
    async step() {
      const ticket = await attempt(collection.findOneAndUpdate({ _id: 1 }, { $inc: { n: 1 } }, options));
      if (!ticket) {
        unknown++;
        return undefined;
      }
      assert.ok(ticket.n > last && ticket.n <= last + 1 + unknown, `ticket ${ticket.n} came after ${last}`);
      unknown -= ticket.n - last - 1;
      last = ticket.n;
      const reading = { session, readPreference: 'secondaryPreferred', maxTimeMS: 300 };
      const seen = await attempt(collection.findOne({ _id: 1 }, reading), [50]);
      assert.ok(seen === undefined || seen?.n >= last, `a causal read gave ticket ${seen?.n} after ${last}`);
      return ticket;
    },
    async check() {
      await session.endSession();
      assert.ok((await collection.findOne({ _id: 1 })).n >= last);
    },
  };
}

/** Refreshes logins, some only just in time. One may be gone only if some member's clock can have passed its deadline. */
export function logins(db, random) {
  const collection = db.collection('logins');
  const deadlines = new Array(LOGINS).fill(0);
  return {
    pauseMs: 20,
    prepare: () => collection.createIndex({ until: 1 }, { expireAfterSeconds: 0 }),
    async step() {
      const _id = Math.floor(random() ** 3 * LOGINS);
      const until = new Date(Date.now() + LOGIN_LIFETIME_MS);
      const result = await attempt(collection.updateOne({ _id }, { $max: { until } }, { upsert: true }));
      if (result) {
        const earlyMs = deadlines[_id] - SKEW_MAX_MS - Date.now();
        assert.ok(result.matchedCount === 1 || earlyMs <= 0, `login ${_id} was gone ${earlyMs} ms too early`);
        deadlines[_id] = until.getTime();
      }
      return result;
    },
    check: () => waitFor('the logins to be removed', async () => (await stored(db, 'logins')) === 0),
  };
}

/** Inserts runs of documents that expire at once, by range deletes, around one that must stay. */
export function batches(db) {
  const collection = db.collection('events');
  const kept = [];
  let next = 0;
  return {
    pauseMs: 400,
    prepare: () => collection.createIndex({ at: 1 }, { expireAfterSeconds: 1 }),
    async step() {
      const keeper = next + BATCH_SIZE / 2;
      const at = new Date();
      const documents = Array.from({ length: BATCH_SIZE }, () => ({ _id: next, ...(next++ !== keeper && { at }) }));
      const result = await attempt(collection.insertMany(documents));
      if (result) {
        kept.push(keeper);
      }
      return result;
    },
    async check() {
      const keepers = await collection.distinct('_id', { at: { $exists: false } });
      assert.deepEqual(
        kept.filter((_id) => !keepers.includes(_id)),
        [],
        'documents without a deadline are gone',
      );
      await waitFor('the events to be removed', async () => (await stored(db, 'events')) === keepers.length);
    },
  };
}

/** Builds and drops an index, so that faults strike builds too. */
export function builds(db) {
  const collection = db.collection('ledger');
  const names = async () => (await collection.indexes()).map(({ name }) => name);
  return {
    pauseMs: 300,
    prepare: () => collection.insertMany(Array.from({ length: 5000 }, (_, _id) => ({ _id, rank: [_id, -_id] }))),
    async step() {
      await attempt(collection.dropIndex('rank_1'), [27]);
      return attempt(collection.createIndex({ rank: 1 }), [276]);
    },
    async check() {
      await collection.createIndex({ rank: 1 });
      assert.deepEqual(await names(), ['_id_', 'rank_1']);
      assert.equal(await collection.countDocuments({ rank: { $gte: 0 } }, { hint: 'rank_1' }), 5000);
    },
  };
}

async function stored(db, name) {
  return (await attempt(db.command({ collStats: name })))?.count;
}
