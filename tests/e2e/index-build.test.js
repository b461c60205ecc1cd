// Building a TTL index on a full collection: beside traffic, interrupted, and with or without `background`.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { HOUR_S, isValid, loadBacklog, OLD, RECENT } from './support/backlog.js';
import { startServer, waitFor } from './support/index.js';

const INTERRUPTED = 11601;
const DATES_PER_DOCUMENT = 25; // A million keys, so that the build is seen in its middle.

/** Starts a build and returns once it has made some progress. `ended` gives its error, or undefined. */
async function startBuild(t, options = {}) {
  const server = await startServer(t);
  const logins = () => server.db().collection('logins');
  const counts = await loadBacklog(logins(), { dates: DATES_PER_DOCUMENT });
  const ended = logins()
    .createIndex({ at: 1 }, { expireAfterSeconds: HOUR_S, ...options })
    .then(
      () => undefined,
      (error) => error,
    );
  const look = async () => (await server.admin({ currentOp: 1, 'progress.done': { $gt: 0 } })).inprog[0];
  const build = await waitFor('the build in currentOp', look, { everyMs: 1 });
  return { server, logins, counts, ended, build, look };
}

const indexNames = async (collection) => (await collection.indexes()).map((index) => index.name);

test('a build shows its progress, lets reads and writes by, and expires once it has succeeded', async (t) => {
  const { server, logins, counts, ended, build, look } = await startBuild(t);
  assert.equal(build.command.createIndexes, 'logins');
  assert.equal(build.progress.total, counts.total);
  assert.match(build.msg, /index/i);

  const last = counts.total - 2;
  const [seen] = await Promise.all([
    logins().findOne({ _id: 4 }),
    logins().updateMany({ _id: { $in: [0, last] } }, { $set: { at: new Date() } }),
    logins().insertOne({ _id: -1, at: new Date() }),
    logins().deleteOne({ _id: 1 }),
  ]);
  assert.ok(await look(), 'the traffic waited for the build');
  assert.equal(seen._id, 4);

  assert.equal(await ended, undefined);
  assert.deepEqual(await logins().distinct('_id', OLD), [0, last]);
  assert.equal(await logins().countDocuments({}, { hint: { at: 1 } }), counts.recent + 2);
  assert.ok(await isValid(server.db(), 'logins'));
});

test('a killed build leaves no index and has expired nothing', async (t) => {
  const { server, logins, counts, ended, build } = await startBuild(t);
  await server.admin({ killOp: 1, op: build.opid });
  assert.equal((await ended)?.code, INTERRUPTED);
  assert.deepEqual(await indexNames(logins()), ['_id_']);
  assert.equal(await logins().countDocuments(), counts.total);
  assert.ok(await isValid(server.db(), 'logins'));
});

test('with background: true expired documents go during the build', async (t) => {
  const { server, logins, counts, ended, build } = await startBuild(t, { background: true });
  await waitFor('the first document to go', async () => !(await logins().findOne({ _id: 0 })), { everyMs: 1 });
  await server.admin({ killOp: 1, op: build.opid });
  assert.equal((await ended)?.code, INTERRUPTED);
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

for (const [how, kill] of [
  ['a restart', false],
  ['kill -9', true],
]) {
  test(`${how} in the middle of a build undoes it, and it can be run again`, async (t) => {
    const { server, logins, counts, ended } = await startBuild(t);
    await server.restart({ kill });
    assert.ok(await ended);
    assert.deepEqual(await indexNames(logins()), ['_id_']);
    assert.equal(await logins().countDocuments(), counts.total);

    await logins().createIndex({ at: 1 }, { expireAfterSeconds: HOUR_S });
    assert.equal(await logins().countDocuments({}, { hint: { at: 1 } }), counts.recent);
    assert.ok(await isValid(server.db(), 'logins'));
  });
}
