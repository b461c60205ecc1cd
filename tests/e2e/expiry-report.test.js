// expiryReport, its dry run and advice, and the warning about values that never expire.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Decimal128, Double, Long, ObjectId, Timestamp } from 'mongodb';
import { DAY_S, HOUR_S, loadBacklog, setLifetime, storedCount } from './support/backlog.js';
import { ids, secondsFromNow, sharedServer, startServer, waitFor } from './support/index.js';

const server = await sharedServer();

const report = async (db, options) => (await db.command({ expiryReport: 'c', ...options })).indexes;
const dryRun = (db, path, expireAfterSeconds, more) =>
  db.command({ expiryReport: 'c', keyPattern: { [path]: 1 }, expireAfterSeconds, ...more });
const numbered = (values, make) => values.map((value, _id) => ({ _id, ...make(value) }));
const OLD = new Date('2020-01-02T03:04:05Z');

async function follow(db, advice) {
  for (const { filter, update } of advice) {
    await db.collection('c').updateMany(filter, update);
  }
}

test('the report gives each TTL index its backlog, totals and what falls due', async () => {
  const db = server.freshDb();
  const c = db.collection('c');
  await c.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
  await c.createIndex({ plain: 1 });
  await c.insertOne({ _id: 'gone', at: OLD });
  await waitFor('the removal', async () => (await report(db))[0].removed.documents === 1);
  await db.command({ collMod: 'c', index: { name: 'at_1', removal: { paused: true } } });
  const dates = [HOUR_S / 2, 2 * HOUR_S, 2 * DAY_S, 30 * DAY_S].map(secondsFromNow);
  await c.insertMany(numbered([OLD, [OLD, dates[0]], ...dates, [dates[2], dates[1]], null], (at) => ({ at })));

  const [index, ...others] = await report(db, { forecast: { stepSeconds: DAY_S + HOUR_S, steps: 3 } });
  assert.deepEqual(others, []);
  assert.ok(index.lagMillis > Date.now() - OLD - HOUR_S * 1000);
  assert.deepEqual(index, {
    ns: c.namespace,
    name: 'at_1',
    key: { at: 1 },
    expireAfterSeconds: 0,
    nextDeadline: dates[0],
    backlog: 2,
    backlogBytes: 26 + 45,
    lagMillis: index.lagMillis,
    overdueMillis: 0,
    heldBy: 'paused',
    removal: { paused: true },
    removed: { documents: 1, bytes: 31 },
    displaced: 0,
    wrongTypeWrites: 0,
    neverExpire: 1,
    neverExpireEstimated: false,
    dryRun: { expiryReport: 'c', name: 'at_1' },
    since: index.since,
    due: { minute: 0, hour: 1, day: 3, week: 4 },
    forecast: [3, 1, 0],
    estimated: false,
  });
  const { indexes } = await server.admin({ expiryReport: 1, maxEntries: 1000 });
  assert.equal(indexes.find(({ ns }) => ns === c.namespace).backlog, 2);
});

test('what will never expire is counted for as long as it is stored, also after a crash', async (t) => {
  const own = await startServer(t);
  const values = Array.from({ length: 900 }, (_, i) => [new Date().toJSON(), null, undefined][i % 3]);
  await own.db().collection('c').insertMany(numbered(values, (at) => (at === undefined ? {} : { at })));
  await own.db().collection('c').createIndex({ at: 1 }, { expireAfterSeconds: DAY_S });
  const counts = async () =>
    [await report(own.db()), await report(own.db(), { maxEntries: 10 })].map(([index]) => index.neverExpire);
  assert.deepEqual(await counts(), [900, 900]);
  await own.restart({ kill: true });
  assert.deepEqual(await counts(), [900, 900]);

  const { advice } = await own.db().command((await report(own.db()))[0].dryRun);
  await follow(own.db(), advice.slice(0, 1));
  assert.deepEqual(await counts(), [600, 600]);
  await follow(own.db(), advice);
  assert.deepEqual(await counts(), [0, 0]);
});

test('estimates follow the blocks of a time series across the steps of a forecast', async (t) => {
  const db = (await startServer(t)).db();
  const c = await db.createCollection('c', { timeseries: { timeField: 't', metaField: 'm' }, expireAfterSeconds: DAY_S });
  await c.insertMany(Array.from({ length: 8000 }, (_, i) => ({ t: secondsFromNow(-10 * i), m: i % 100 })));
  const forecast = { stepSeconds: 4 * HOUR_S, steps: 6 };
  await waitFor('estimates within 5% of the readings', async () => {
    const [[exact], [bounded]] = [await report(db, { forecast }), await report(db, { forecast, maxEntries: 20 })];
    return bounded.estimated && exact.forecast.every((count, i) => Math.abs(bounded.forecast[i] - count) <= 8000 / 20);
  });
});

for (const [series, readings] of [[40, 200], [600, 60]]) {
  test(`estimates follow the bursts within the blocks of ${series} series`, async (t) => {
    const db = (await startServer(t)).db();
    const c = await db.createCollection('c', { timeseries: { timeField: 't', metaField: 'm' }, expireAfterSeconds: DAY_S });
    const start = Math.floor(Date.now() / 3_600_000) * 3_600_000;
    // Nine tenths come in the first second, and the rest 50 minutes later.
    const timeOf = (i) => new Date(start + i + (i < readings * 0.9 ? 0 : 3_000_000));
    const total = series * readings;
    await c.insertMany(Array.from({ length: total }, (_, i) => ({ t: timeOf(i % readings), m: Math.floor(i / readings) })));
    await db.command({ compact: 'c' });
    const forecast = { stepSeconds: 1200, steps: 80 };
    await waitFor('estimates within 5% of the readings', async () => {
      const [[exact], [bounded]] = [await report(db, { forecast }), await report(db, { forecast, maxEntries: 20 })];
      assert.equal(exact.forecast.reduce((sum, count) => sum + count), total);
      return bounded.estimated && exact.forecast.every((count, i) => Math.abs(bounded.forecast[i] - count) <= total / 20);
    });
  });
}

test('sizes on disk include the latest writes, each under its own collection', async (t) => {
  const own = await startServer(t);
  const sizes = { small: 100, large: 20_000 };
  for (const [name, size] of Object.entries(sizes)) {
    const documents = Array.from({ length: 100 }, (_, n) => ({ n, bytes: Buffer.alloc(size) }));
    await own.db().collection(name).createIndex({ n: 1 });
    await own.db().collection(name).insertMany(documents);
  }
  for (const name of Object.keys(sizes)) {
    const { size, storageSize, totalIndexSize } = await own.db().command({ collStats: name });
    assert.ok(storageSize > size / 3 && storageSize < size * 4 && totalIndexSize > 0, `${storageSize} for ${size}`);
  }
  const { databases } = await own.admin({ listDatabases: 1, filter: { name: 'test' } });
  assert.ok(databases[0].sizeOnDisk > 600_000);
  const logBytes = async () => (await own.admin({ serverStatus: 1 })).storageEngine.writeAheadLogBytes;
  assert.ok((await logBytes()) > 2_000_000);
  await own.admin({ fsync: 1 });
  await waitFor('the log to go', async () => (await logBytes()) < 100_000);
});

test("a clustered collection's TTL counts as an index", async () => {
  const db = server.freshDb();
  const c = await db.createCollection('c', { clusteredIndex: { key: { _id: 1 }, unique: true } });
  await c.insertMany([OLD, secondsFromNow(HOUR_S), new Date(-5), 'text'].map((_id) => ({ _id })));
  assert.deepEqual(await report(db), []);
  const { wouldExpireNow, neverExpire, advice } = await dryRun(db, '_id', 60);
  assert.deepEqual([wouldExpireNow, neverExpire], [1, { string: 1, date: 1 }]);
  assert.ok(advice.every(({ update, note }) => !update && note.includes('_id cannot be changed')));

  await db.command({ collMod: 'c', expireAfterSeconds: 60, index: { name: '_id_', removal: { keepSeconds: DAY_S } } });
  await c.insertOne({ _id: 7 });
  const [{ key, backlog, due, heldBy, wrongTypeWrites }] = await report(db);
  assert.deepEqual([key, backlog, due.day, heldBy, wrongTypeWrites], [{ _id: 1 }, 1, 1, 'keepSeconds', 1]);
  assert.equal((await report(db))[0].neverExpire, 3);
  await assert.rejects(db.command({ collMod: 'c', expireAfterSeconds: 'off' }), { code: 96 });
  await db.command({ collMod: 'c', expireAfterSeconds: 'off', purge: true });
  assert.equal(await storedCount(c), 4);
});

test('a dry run changes nothing, can be stopped, and gives the count that collMod then removes', async () => {
  const db = server.freshDb();
  const c = db.collection('c');
  const { total, old, recent } = await loadBacklog(c);
  const unmade = await dryRun(db, 'at', HOUR_S);
  assert.deepEqual([unmade.wouldExpireNow, unmade.bytes, unmade.expireLater], [old, old * 26, recent]);
  assert.equal((await c.indexes()).length, 1);

  await assert.rejects(dryRun(db, 'absent', 1, { maxTimeMS: 1 }), { code: 50 });
  await waitFor('a kill to come before the end of a run', async () => {
    const runs = Promise.allSettled(Array.from({ length: 3 }, () => dryRun(db, 'not.there.at.all', 1)));
    const { inprog } = await server.admin({ currentOp: 1, 'command.expiryReport': 'c' });
    await Promise.all(inprog.map(({ opid }) => server.admin({ killOp: 1, op: opid })));
    return (await runs).some(({ reason }) => reason?.code === 11601);
  });

  await c.createIndex({ at: 1 }, { expireAfterSeconds: DAY_S });
  assert.equal((await dryRun(db, 'at', HOUR_S)).wouldExpireNow, old);
  assert.equal(await storedCount(c), total);
  await setLifetime(db, 'c', HOUR_S);
  await waitFor('the removal', async () => (await report(db))[0].removed.documents === old);
  const [{ removed, backlog }] = await report(db);
  assert.deepEqual([removed.bytes, backlog, await storedCount(c)], [unmade.bytes, 0, recent]);
});

test('a dry run leaves out what a filter does, and what has expired already', async () => {
  const db = server.freshDb();
  const c = db.collection('c');
  await c.createIndex({ at: 1 }, { partialFilterExpression: { kind: 'guest' } });
  await c.createIndex({ until: 1 });
  await db.command({ collMod: 'c', index: { name: 'until_1', expireAfterSeconds: 0, removal: { paused: true } } });
  await c.insertMany([
    { _id: 0, kind: 'guest', at: OLD },
    { _id: 1, kind: 'guest', at: OLD, until: OLD },
    { _id: 2, kind: 'guest', at: 'soon' },
    { _id: 3, kind: 'staff', at: OLD },
    { _id: 4, kind: 'staff' },
    { _id: 5, kind: 'staff' },
  ]);
  const figures = (reply) => [reply.wouldExpireNow, reply.alreadyExpired, reply.outsideFilter, reply.neverExpire];
  assert.deepEqual(figures(await dryRun(db, 'at', 60)), [1, 1, 3, { string: 1 }]);
  const staff = await dryRun(db, 'at', 60, { partialFilterExpression: { kind: 'staff' } });
  assert.deepEqual(figures(staff), [1, 1, 2, { missing: 2 }]);
  await c.insertOne({ _id: 6, kind: 'other' });
  await follow(db, staff.advice);
  assert.deepEqual(await ids(c, { at: { $exists: false } }), [6]);
});

const seconds = OLD / 1000;
const CONVERTIBLE = [
  ['2020-01-02T03:04:05Z', 'Thu Jan 02 2020 04:04:05 GMT+0100 (Central European Standard Time)', `${seconds}`, `${+OLD}`],
  [seconds, +OLD, OLD * 1000, new Double(seconds), Long.fromBigInt(BigInt(+OLD) * 1000000n), new Decimal128(`${seconds}`)],
  [ObjectId.createFromTime(seconds), new Timestamp({ t: seconds, i: 1 })],
].flat();
const HOPELESS = ['next week', '', NaN, Infinity, ['never'], [[OLD]]];

for (const [path, wrap, unwrap] of [
  ['at', (at) => ({ at }), ({ at }) => at],
  ['a.b.at', (at) => ({ a: { x: 1, b: { at } } }), ({ a }) => a.b.at],
  ['a.at', (at) => ({ a: [5, { y: 1 }, { at }] }), ({ a }) => a[2].at],
]) {
  test(`the advice converts what it says it will, at ${path}`, async () => {
    const db = server.freshDb();
    const c = db.collection('c');
    const exact = [...CONVERTIBLE, ['x', null, seconds, OLD.toString()], ...HOPELESS, [OLD, 'x']];
    await c.insertMany([...numbered([...exact, null, true, []], wrap), { _id: 'bare' }]);
    const { neverExpire, advice, wouldExpireNow } = await dryRun(db, path, HOUR_S);
    const causes = { string: 6, int: 1, double: 5, long: 1, decimal: 1, objectId: 1, timestamp: 1 };
    assert.deepEqual(neverExpire, { ...causes, array: 4, null: 1, bool: 1, missing: 1 });
    assert.equal(wouldExpireNow, 1);
    const strings = advice.find(({ cause }) => cause === 'string');
    assert.deepEqual([strings.sampleIds, strings.converts, strings.wouldExpireNow], [[0, 1, 2, 3, 13], 4, 4]);

    await follow(db, advice);
    const documents = await c.find({ _id: { $lt: exact.length } }).toArray();
    const expected = [...CONVERTIBLE.map(() => OLD), ['x', null, OLD, OLD], ...HOPELESS, [OLD, 'x']];
    assert.deepEqual(documents.map(unwrap), expected);
    assert.deepEqual(documents, numbered(expected, wrap));
    const after = await dryRun(db, path, HOUR_S);
    assert.deepEqual(after.neverExpire, { string: 2, double: 2, array: 2 });
    assert.equal(after.wouldExpireNow, 1 + advice.reduce((sum, each) => sum + each.wouldExpireNow, 0));
    assert.equal(after.expireLater, 4);
  });
}

test('a request that makes no sense is refused', async () => {
  const db = server.freshDb();
  await db.createCollection('c');
  await db.createCollection('view', { viewOn: 'c' });
  const rule = { keyPattern: { at: 1 }, expireAfterSeconds: 1 };
  for (const [command, code] of [
    [{ expiryReport: 'absent' }, 26],
    [{ expiryReport: 'view' }, 166],
    [{ expiryReport: 2 }, 73],
    [{ expiryReport: 1, ...rule }, 72],
    [{ keyPattern: { at: 1 } }, 72],
    [{ expireAfterSeconds: 1 }, 72],
    [{ name: 'absent' }, 27],
    [{ ...rule, keyPattern: {} }, 67],
    [{ ...rule, keyPattern: { a: 1, b: 1 } }, 67],
    [{ ...rule, keyPattern: { _id: 1 } }, 197],
    [{ ...rule, expireAfterSeconds: -1 }, 67],
    [{ ...rule, expireAfterSeconds: '60' }, 67],
    [{ ...rule, partialFilterExpression: { a: { $ne: 1 } } }, 67],
    [{ forecast: { stepSeconds: 1, steps: 1001 } }, 2],
  ]) {
    await assert.rejects(db.command({ expiryReport: 'c', ...command }), { code }, JSON.stringify(command));
  }
});

test('a string or number in a TTL field is counted each time, and logged once', async () => {
  const db = server.freshDb();
  const c = db.collection('c');
  const count = async () => (await report(db))[0].wrongTypeWrites;
  await c.createIndex({ 'a.at': 1 }, { expireAfterSeconds: DAY_S, partialFilterExpression: { kept: null } });
  const harmless = [new Date(), null, true, [new Date(), 'x']];
  await c.insertMany([...numbered(harmless, (at) => ({ a: { at } })), { a: { at: 'x' }, kept: true }]);
  assert.equal(await count(), 0);

  await c.insertMany(['private', 5, 5.5, ['x', 'y']].map((at) => ({ a: { at }, wrong: true })));
  await assert.rejects(c.insertOne({ _id: 0, a: { at: 'x' } }), { code: 11000 });
  await c.updateMany({ wrong: true }, { $set: { other: 1 } });
  assert.equal(await count(), 4);
  await c.updateOne({ _id: 0 }, { $set: { 'a.at': 'x' } });
  assert.equal(await count(), 5);
  const { log } = await server.admin({ getLog: 'global' });
  const lines = log.filter((line) => line.includes('string or number') && line.includes(c.namespace));
  assert.equal(lines.length, 1);
  assert.doesNotMatch(lines[0], /private/);
});
