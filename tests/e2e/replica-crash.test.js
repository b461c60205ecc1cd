// A member dies while it brings its log into line with the primary's, and must still come back.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { handOver } from './support/hand-over.js';
import { ids, waitFor } from './support/index.js';
import { buildPreload } from './support/preload.js';
import { STEADY, newSet } from './support/replica-set.js';

const AT_FIRST_REMOVAL = [...buildPreload('tests/faults/crash.c'), 'EBB_CRASH_PATH=/replica/log/0', 'EBB_CRASH_AT=1'];

async function comeBackThroughCrash(set, member) {
  await set.revive(member, { wrapper: AT_FIRST_REMOVAL }).catch(() => {}); // kill() checks how it has died.
  await waitFor('the crash', () => member.log.includes('crashing at'));
  await member.kill();
  await set.revive(member, { wrapper: [] });
  assert.match(member.log, /whose entries the primary's have replaced/);
  await set.client.db('shop').collection('carts').insertOne({ _id: 'after' }, { writeConcern: { w: 3 } });
  await member.restart({ kill: true, port: member.port });
  await set.assertAlike('shop');
}

const logFiles = (member) => readdirSync(join(member.dbpath, 'replica/log'));
const logHolds = (member, text) =>
  logFiles(member).some((name) => readFileSync(join(member.dbpath, 'replica/log', name)).includes(text));
/** The first and last index of each closed segment. */
const logIndexes = (member) => logFiles(member).flatMap((name) => (name[0] === '0' ? name.split('-').map(Number) : []));

test('a former primary dies as it drops the entries that no other member has', async (t) => {
  const set = newSet(t);
  await set.initiate(3);
  await set.awaitHealth();
  await set.client.db('shop').collection('carts').insertOne({ _id: 'before' }, { writeConcern: { w: 3 } });
  const [former, others] = [await set.primary(), await set.secondaries()];
  others.forEach((server) => process.kill(server.pid, 'SIGSTOP'));
  const insert = { insert: 'carts', documents: [{ _id: 'never acknowledged' }] };
  const failed = assert.rejects(former.db('shop').command(insert));
  await waitFor('the entry', () => logHolds(former, 'never acknowledged'));
  await Promise.all([failed, ...set.members.map((server) => server.kill())]);
  await Promise.all(others.map((server) => set.revive(server)));
  await set.primary();
  await comeBackThroughCrash(set, former);
  assert.deepEqual(await ids(former.db('shop').collection('carts')), ['after', 'before']);
});

test('a member that has copied the data dies as it drops its old log', async (t) => {
  const set = newSet(t);
  await set.initiate(3, { settings: { ...STEADY, logSizeMB: 1 } });
  const carts = set.client.db('shop').collection('carts');
  await carts.insertOne({ _id: 'before' }, { writeConcern: { w: 3 } });
  const [absent] = await set.secondaries();
  await absent.stop();
  const hasCutItOff = (member) => member === absent || logIndexes(member)[0] > logIndexes(absent).at(-1) + 1;
  let count = 0;
  await waitFor('the logs to be cut', async () => {
    await carts.insertOne({ _id: count++, bytes: randomBytes(100_000) });
    return set.members.every(hasCutItOff);
  });
  await handOver(set); // The first primary has messages waiting for the member, with the entries that it lacks.
  await comeBackThroughCrash(set, absent);
  assert.equal(await absent.db('shop').collection('carts').countDocuments(), count + 2);
});
