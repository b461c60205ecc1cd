// Building a TTL index on a full collection: beside traffic, interrupted, and with or without `background`.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { HOUR_S, isValid, loadBacklog, OLD, RECENT } from './support/backlog.js';
import { inTime, startServer, waitFor } from './support/index.js';

const INTERRUPTED = 11601;
const DATES_PER_DOCUMENT = 4;

/**
 * Starts a build and calls `stepIn` once it has made some progress; there `ended` gives its error, or undefined.
 * If the build is over too soon, which `stepIn` says by a falsy result, all is done again with more keys.
 */
function duringBuild(t, options, stepIn) {
  return inTime(async (scale) => {
    const server = await startServer(t);
    const logins = () => server.db().collection('logins');
    const counts = await loadBacklog(logins(), { dates: DATES_PER_DOCUMENT * scale });
    let over = false;
    const ended = logins()
      .createIndex({ at: 1 }, { expireAfterSeconds: HOUR_S, ...options })
      .then(
        () => undefined,
        (error) => error,
      )
      .finally(() => (over = true));
    const look = async () => (await server.admin({ currentOp: 1, 'progress.done': { $gt: 0 } })).inprog[0];
    const build = await waitFor('the build in currentOp', async () => (await look()) ?? over, { everyMs: 1 });
    return !over && stepIn({ server, logins, counts, ended, build, look });
  });
}

/** Whether the build was still there to be killed. */
async function kill({ server, build, ended }) {
  await server.admin({ killOp: 1, op: build.opid });
  const error = await ended;
  assert.ok(error === undefined || error.code === INTERRUPTED, error);
  return error !== undefined;
}

const indexNames = async (collection) => (await collection.indexes()).map((index) => index.name);

test('a build shows its progress, lets reads and writes by, and expires once it has succeeded', async (t) => {
  const { server, logins, counts, ended, build, seen } = await duringBuild(t, {}, async (run) => {
    const [found] = await Promise.all([
      run.logins().findOne({ _id: 4 }),
      run.logins().updateMany({ _id: { $in: [0, run.counts.total - 2] } }, { $set: { at: new Date() } }),
      run.logins().insertOne({ _id: -1, at: new Date() }),
      run.logins().deleteOne({ _id: 1 }),
    ]);
    return (await run.look()) && { ...run, seen: found };
  });
  assert.equal(build.command.createIndexes, 'logins');
  assert.equal(build.progress.total, counts.total);
  assert.match(build.msg, /index/i);
  assert.equal(seen._id, 4);

  assert.equal(await ended, undefined);
  assert.deepEqual(await logins().distinct('_id', OLD), [0, counts.total - 2]);
  assert.equal(await logins().countDocuments({}, { hint: { at: 1 } }), counts.recent + 2);
  assert.ok(await isValid(server.db(), 'logins'));
});

test('a killed build leaves no index and has expired nothing', async (t) => {
  const { server, logins, counts } = await duringBuild(t, {}, async (run) => (await kill(run)) && run);
  assert.deepEqual(await indexNames(logins()), ['_id_']);
  assert.equal(await logins().countDocuments(), counts.total);
  assert.ok(await isValid(server.db(), 'logins'));
});

test('with background: true expired documents go during the build', async (t) => {
  const { server, logins, counts } = await duringBuild(t, { background: true }, async (run) => {
    await waitFor('the first document to go', async () => !(await run.logins().findOne({ _id: 0 })), { everyMs: 1 });
    return (await kill(run)) && run;
  });
  assert.equal(await logins().findOne({ _id: 0 }), null);
  assert.equal(await logins().countDocuments(RECENT), counts.recent);
  assert.ok(await isValid(server.db(), 'logins'));
});

test('a background build that fails on a duplicate has expired nothing', async (t) => {
  const logins = (await startServer(t)).db().collection('logins');
  const { total } = await loadBacklog(logins);
  const options = { expireAfterSeconds: HOUR_S, background: true, unique: true };
  await assert.rejects(logins.createIndex({ at: 1 }, options), { code: 11000 });
  assert.equal(await logins.countDocuments(), total);
});

test('nor has one that fails because another of its indexes refuses a document', async (t) => {
  const logins = (await startServer(t)).db().collection('logins');
  const old = Array.from({ length: 20_000 }, (_, _id) => ({ _id, at: new Date(0) }));
  await logins.insertMany([...old, { _id: old.length, a: [1], b: [2] }]);
  const ttl = { key: { at: 1 }, expireAfterSeconds: HOUR_S, background: true };
  await assert.rejects(logins.createIndexes([ttl, { key: { a: 1, b: 1 } }]), { codeName: 'CannotIndexParallelArrays' });
  assert.equal(await logins.countDocuments(), old.length + 1);
});

for (const [how, abrupt] of [
  ['a restart', false],
  ['kill -9', true],
]) {
  test(`${how} in the middle of a build undoes it, and it can be run again`, async (t) => {
    const { server, logins, counts, ended } = await duringBuild(t, {}, async (run) => {
      await run.server.restart({ kill: abrupt });
      assert.ok(await isValid(run.server.db(), 'logins'));
      return (await indexNames(run.logins())).length === 1 && run;
    });
    assert.ok(await ended);
    assert.equal(await logins().countDocuments(), counts.total);

    await logins().createIndex({ at: 1 }, { expireAfterSeconds: HOUR_S });
    assert.equal(await logins().countDocuments({}, { hint: { at: 1 } }), counts.recent);
    assert.ok(await isValid(server.db(), 'logins'));
  });
}
