import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import { startServer, waitFor } from './support/index.js';
import { ReplicaSet } from './support/replica-set.js';

const MIB = 2 ** 20;
const CACHE_MIB = 128;
const CONNECTIONS = 4;
// AddressSanitizer would keep freed memory on purpose.
const wrapper = ['env', `ASAN_OPTIONS=${process.env.ASAN_OPTIONS ?? ''}:quarantine_size_mb=0`];

test('the memory that large documents took is given back', async (t) => {
  const server = await startServer(t, { args: ['--cacheSizeGB', `${CACHE_MIB / 1024}`], wrapper });
  const heldMib = () => /RssAnon:\s*(\d+)/.exec(readFileSync(`/proc/${server.pid}/status`, 'utf8'))[1] / 1024;
  const before = heldMib();
  const files = server.db().collection('files');
  const bytes = randomBytes(15 * MIB);
  const send = async () => {
    for (const size of [15, 3, 12, 7, 9]) {
      const { insertedId } = await files.insertOne({ bytes: bytes.subarray(0, size * MIB) });
      assert.equal((await files.findOne({ _id: insertedId })).bytes.length(), size * MIB);
    }
  };
  await Promise.all(Array.from({ length: CONNECTIONS }, send));
  await waitFor('the memory to fall', () => heldMib() - before < CACHE_MIB);
});

test('small changes to documents of any size reach a secondary, also from transactions, and outlast a kill', async (t) => {
  const set = new ReplicaSet(() => ({}));
  t.after(() => set.close());
  await set.initiate(2);
  const [primary, [secondary]] = [await set.primary(), await set.secondaries()];
  const pages = primary.db().collection('pages');
  const read = (server, _id) =>
    server.db().collection('pages', { readPreference: 'secondaryPreferred' }).findOne({ _id });
  const awaitCopy = (_id, page) =>
    waitFor('the secondary to have it', async () => isDeepStrictEqual(await read(secondary, _id), page));
  await pages.createIndex({ until: 1 }, { expireAfterSeconds: 0 });
  const expected = [10, 100_000].map((size, _id) => ({ _id, seen: [], body: randomBytes(size).toString('hex'), n: 0 }));
  await pages.insertMany(expected);
  for (let n = 1; n <= 6; n++) {
    const until = new Date(Date.now() + 3_600_000);
    await pages.updateMany({}, { $set: { until }, $push: { seen: n } });
    await primary.client.withSession((session) =>
      session.withTransaction(async () => {
        await pages.updateMany({}, { $inc: { n: 2 } }, { session });
        await pages.updateMany({}, { $inc: { n: -1 } }, { session });
      }),
    );
    for (const page of expected) {
      Object.assign(page, { until, n, seen: [...page.seen, n] });
      assert.deepEqual(await read(primary, page._id), page);
      await awaitCopy(page._id, page);
    }
  }
  await secondary.kill();
  await set.revive(secondary);
  await set.awaitHealth();
  await awaitCopy(1, expected[1]);
  await pages.updateMany({}, { $set: { until: new Date(0) } });
  await Promise.all([awaitCopy(0, null), awaitCopy(1, null)]);
});
