// The four promises of exact expiry, as a client sees them: gone on time, never early, never back, removed.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { DAY_S, HOUR_S, isValid, loadBacklog, OLD, pauseRemoval, setLifetime, storedCount, ttlMetrics } from './support/backlog.js';
import { beforeDeadline, ids, inTime, secondsFromNow, sharedServer, sleepUntil, startServer, waitFor } from './support/index.js';

const shared = await sharedServer();

async function expiringAtDate() {
  const db = shared.freshDb();
  const codes = db.collection('codes');
  await codes.createIndexes([
    { key: { at: 1 }, expireAfterSeconds: 0 },
    { key: { code: 1 }, unique: true },
  ]);
  return { db, codes };
}

describe('gone on time', () => {
  test('a read sees exactly the documents whose deadline is after it', async () => {
    await inTime(async (lifetimeS) => {
      const { codes } = await expiringAtDate();
      const first = Date.now() + lifetimeS * 1000;
      const deadlines = Array.from({ length: 1000 }, (_, i) => first + i);
      await codes.insertMany(deadlines.map((ms) => ({ code: ms, at: new Date(ms) })));
      const liveAt = (now) => deadlines.filter((ms) => ms > now).length;

      let sawSomeGone = false;
      for (let seen = deadlines.length; seen > 0;) {
        const sent = Date.now();
        seen = await codes.countDocuments();
        const answered = Date.now();
        assert.ok(seen <= liveAt(sent), `${seen - liveAt(sent)} documents were seen late`);
        assert.ok(seen >= liveAt(answered), `${liveAt(answered) - seen} documents went early`);
        sawSomeGone ||= seen > 0 && seen < deadlines.length;
      }
      return sawSomeGone;
    });
  });

  // Each counts the documents that it reaches.
  const length = async (cursor) => (await cursor.toArray()).length;
  const OPERATIONS = {
    'a collection scan': (c) => length(c.find().hint({ $natural: -1 })),
    'a read by _id': (c) => length(c.find({ _id: { $in: [1, 39_998] } })),
    'a covered read': (c) => length(c.find({}, { projection: { _id: 0, code: 1 } }).hint({ code: 1 })),
    'a scan of the TTL index': (c) => length(c.find().hint({ at: 1 })),
    count: async (c, db) => (await db.command({ count: 'codes', query: { code: { $gte: 0 } } })).n,
    distinct: async (c) => (await c.distinct('code')).length,
    $lookup: (c, db) =>
      length(
        db.aggregate([{ $documents: [{}] }, { $lookup: { from: 'codes', pipeline: [], as: 'c' } }, { $unwind: '$c' }]),
      ),
    $unionWith: (c, db) => length(db.collection('none').aggregate([{ $unionWith: 'codes' }])),
    'a view': (c, db) => length(db.collection('view').find()),
    update: async (c) => (await c.updateMany({}, { $set: { at: secondsFromNow(HOUR_S) } })).matchedCount,
    findAndModify: async (c) => (await c.findOneAndDelete({}, { sort: { _id: -1 } }))._id,
    delete: async (c) => (await c.deleteMany({})).deletedCount,
  };
  for (const [name, operation] of Object.entries(OPERATIONS)) {
    test(`${name} sees nothing of expired documents that are still stored`, async () => {
      const db = shared.freshDb();
      const codes = db.collection('codes');
      await codes.createIndexes([{ key: { at: 1 }, expireAfterSeconds: HOUR_S }, { key: { code: 1 } }]);
      await pauseRemoval(codes);
      await db.createCollection('view', { viewOn: 'codes', pipeline: [] });
      const old = secondsFromNow(-2 * HOUR_S);
      const backlog = Array.from({ length: 300 }, (_, i) => ({ _id: 39_998 - i, code: 2 + i, at: old }));
      await codes.insertMany([...backlog, { _id: 1, code: 1, at: new Date() }]);
      assert.equal(await operation(codes, db), 1);
      assert.ok((await storedCount(codes)) >= backlog.length);
    });
  }

  test('an open cursor does not deliver what has expired since its last batch', async () => {
    const { codes } = await expiringAtDate();
    await codes.insertMany([1, 2, 3, 4, 5].map((n) => ({ _id: n, code: n, at: secondsFromNow(HOUR_S) })));
    const cursor = codes.find().batchSize(1);
    assert.equal((await cursor.next())._id, 1);
    const deadline = secondsFromNow(0.1);
    await codes.updateMany({ _id: { $in: [3, 4] } }, { $set: { at: deadline } });
    await sleepUntil(deadline);
    assert.deepEqual(
      (await cursor.toArray()).map((d) => d._id),
      [2, 5],
    );
  });

  test('an expired document gives up its _id and its unique keys', async () => {
    const { db, codes } = await expiringAtDate();
    await pauseRemoval(codes);
    for (let round = 0; round < 3; round++) {
      await codes.insertOne({ _id: 'same', code: round, at: new Date() });
      await codes.insertOne({ _id: round, code: 'same', at: new Date() });
    }
    assert.equal(await storedCount(codes), 2);
    const upsert = await codes.updateOne({ _id: 'same' }, { $set: { code: 'same' } }, { upsert: true });
    assert.equal(upsert.upsertedCount, 1);
    assert.deepEqual(await codes.find().toArray(), [{ _id: 'same', code: 'same' }]);
    assert.ok(await isValid(db, 'codes'));
  });
});

describe('never early', () => {
  test('an update can shorten or cancel a lifetime', async () => {
    const outlasted = await beforeDeadline(async (deadline) => {
      const { codes } = await expiringAtDate();
      await codes.insertMany([1, 2, 3, 4].map((n) => ({ _id: n, code: n, at: deadline })));
      await codes.bulkWrite([
        { updateOne: { filter: { _id: 1 }, update: { $set: { at: new Date() } } } },
        { updateOne: { filter: { _id: 2 }, update: { $unset: { at: 1 } } } },
        { updateOne: { filter: { _id: 3 }, update: { $set: { at: 'never' } } } },
      ]);
      assert.deepEqual(await ids(codes), [2, 3, 4]);
      return codes;
    });
    assert.deepEqual(await ids(outlasted), [2, 3]);
  });

  test('every acknowledged refresh wins over the reaper', async () => {
    const { codes } = await expiringAtDate();
    const refreshed = [];
    const raceDeadline = async (_id) => {
      await codes.insertOne({ _id, code: _id, at: new Date(Date.now() + (_id % 20) ** 2) });
      const { matchedCount } = await codes.updateOne({ _id }, { $set: { at: secondsFromNow(HOUR_S) } });
      if (matchedCount === 1) {
        refreshed.push(_id);
      }
    };
    let raced = 0;
    const raceTen = async () => {
      await Promise.all(Array.from({ length: 10 }, () => raceDeadline(raced++)));
      return raced >= 1000 && refreshed.length > 0 && refreshed.length < raced;
    };
    await waitFor('both sides to win some races', raceTen, { everyMs: 0 });
    await waitFor('the reaper', async () => (await storedCount(codes)) <= refreshed.length);
    assert.deepEqual(
      await ids(codes),
      refreshed.sort((a, b) => a - b),
    );
  });
});

describe('never back', () => {
  const logins = (server) => server.db().collection('logins');
  const raise = (server) => setLifetime(server.db(), 'logins', DAY_S);
  async function assertOnlyRecent(server, recent) {
    assert.equal(await logins(server).countDocuments(OLD), 0);
    assert.equal(await logins(server).countDocuments(), recent);
    assert.ok(await isValid(server.db(), 'logins'));
  }

  const CHANGES = {
    'a longer lifetime': raise,
    'dropping the index': (server) => logins(server).dropIndex('at_1'),
    'dropping all indexes': (server) => logins(server).dropIndexes(),
    'a switch to periodic mode': (server) => server.admin({ setParameter: 1, ttlMonitorSleepSecs: HOUR_S }),
  };
  for (const [name, change] of Object.entries(CHANGES)) {
    test(`${name} revives nothing of a backlog, nor does kill -9 after it`, async (t) => {
      const attempt = async () => {
        const server = await startServer(t);
        const { old, recent } = await loadBacklog(logins(server));
        await logins(server).createIndex({ at: 1 });
        await setLifetime(server.db(), 'logins', HOUR_S);
        await change(server);
        await assertOnlyRecent(server, recent);
        // These are the reaper's alone. If it removed everything, the change met no backlog.
        const { examinedKeys } = await ttlMetrics(server);
        await server.restart({ kill: true });
        await assertOnlyRecent(server, recent);
        await server.close();
        return examinedKeys < old;
      };
      await waitFor('the change to overtake the reaper', attempt, { limitMs: 300_000 });
    });
  }

  for (const [name, options] of Object.entries({ 'a restart': {}, 'kill -9': { kill: true } })) {
    test(`${name} revives nothing of a backlog`, async (t) => {
      const server = await startServer(t);
      await logins(server).createIndex({ at: 1 }, { expireAfterSeconds: HOUR_S });
      await pauseRemoval(logins(server));
      const { total, recent } = await loadBacklog(logins(server));
      await server.restart(options);
      assert.equal(await storedCount(logins(server)), total);
      await assertOnlyRecent(server, recent);
      await server.db().command({ collMod: 'logins', index: { name: 'at_1', expireAfterSeconds: DAY_S }, purge: true });
      await assertOnlyRecent(server, recent);
    });
  }

  test('a deadline that passes while the server is down holds from the first read', async (t) => {
    const server = await beforeDeadline(async (deadline) => {
      const stopped = await startServer(t);
      await logins(stopped).createIndex({ at: 1 }, { expireAfterSeconds: 0 });
      await logins(stopped).insertMany([
        { _id: 1, at: deadline },
        { _id: 2, at: secondsFromNow(HOUR_S) },
      ]);
      await stopped.kill();
      return stopped;
    });
    await server.launch();
    assert.deepEqual(await ids(logins(server)), [2]);
  });
});

test('expired documents are removed with no read to prompt it, and stay removed under the brake', async (t) => {
  const server = await startServer(t);
  const logins = () => server.db().collection('logins');
  await logins().createIndex({ at: 1 }, { expireAfterSeconds: HOUR_S });
  const { recent } = await loadBacklog(logins());
  await waitFor('the reaper', async () => (await storedCount(logins())) === recent);
  await server.restart({ parameters: { ttlMonitorEnabled: false } });
  assert.equal(await logins().countDocuments(), recent);
});
