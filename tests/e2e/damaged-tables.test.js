// One changed byte in a table file, under everything that walks from file to file. Each walk gives the whole answer or
// names the file. The disk is small, so that a little data makes a level of several files.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { DATA_CORRUPTION_DETECTED, flip, flipAt } from './support/damage.js';
import { EBB_TOOL, Server, run, scratchDirectory, waitFor } from './support/index.js';
import { mountObstacle, mountSmallDisk } from './support/small-disk.js';

const LONG_AGO = Date.now() - 3600_000;
const documents = Array.from({ length: 1500 }, (_, _id) => ({
  _id,
  at: new Date(LONG_AGO + ((_id * 7) % 1500)), // Out of step with the ids, so that a sweep reads the documents.
  code: randomBytes(120).toString('base64'),
}));
const byCode = documents.toSorted((a, b) => (a.code < b.code ? -1 : 1));
const tablesIn = (dbpath) => fs.readdirSync(join(dbpath, 'store')).filter((name) => name.endsWith('.sst'));

/** Where a file's data blocks end: its properties say so, in a number of seven bits to a byte. */
function dataSize(path) {
  const bytes = fs.readFileSync(path);
  const at = bytes.lastIndexOf('ata.size') + 'ata.size'.length;
  const digits = bytes.subarray(at, at + 1 + bytes.subarray(at).findIndex((byte) => byte < 0x80));
  const size = digits.reduceRight((sum, digit) => sum * 0x80 + (digit & 0x7f), 0);
  assert.ok(size > 0 && size < bytes.length, `${path} has data of ${size} bytes`);
  return size;
}

const DAMAGES = {
  'first block': flipAt(0),
  'a middle block': (path) => flip(() => dataSize(path) >> 1)(path),
  'last block': (path) => flip(() => dataSize(path) - 1)(path),
  'block after the data': (path) => flip(() => dataSize(path))(path),
};

const expectFrom = (cursor, expected) => cursor.toArray().then((found) => assert.deepEqual(found, expected));
const WALKS = {
  forward: (codes) => expectFrom(codes.find().sort({ _id: 1 }), documents),
  backward: (codes) => expectFrom(codes.find().sort({ _id: -1 }), documents.toReversed()),
  'index forward': (codes) => expectFrom(codes.find().sort({ code: 1 }).hint('code_1'), byCode),
  'index backward': (codes) => expectFrom(codes.find().sort({ code: -1 }).hint('code_1'), byCode.toReversed()),
  /** As mongodump reads. */
  async dump(codes, server) {
    assert.equal((await server.db().listCollections().toArray()).length, 1);
    assert.equal((await codes.listIndexes().toArray()).length, 3);
    assert.equal(await codes.estimatedDocumentCount(), documents.length);
    await expectFrom(codes.find(), documents);
  },
  async backup(codes, server, t) {
    const target = await scratchDirectory(t);
    await run(EBB_TOOL, ['backup', server.uri, target]).catch(({ stderr }) => {
      assert.deepEqual(fs.readdirSync(target), [], 'a failed backup leaves nothing');
      throw Object.assign(new Error(stderr), { code: DATA_CORRUPTION_DETECTED });
    });
  },
  async 'index build'(codes) {
    await codes.createIndex({ at: 1, _id: 1 });
    assert.equal(await codes.countDocuments({ at: { $type: 'date' } }, { hint: 'at_1__id_1' }), documents.length);
  },
};

/** The reaper has no client to tell, so its failure is in the log. */
async function sweep(codes, server) {
  const failure = () => /"EXPIRY".*will be tried again.*/.exec(server.log)?.[0];
  await server.admin({ setParameter: 1, ttlMonitorEnabled: true });
  const removed = async () => (await server.admin({ serverStatus: 1 })).metrics.ttl.deletedDocuments;
  await waitFor('the sweep to end', async () => failure() ?? (await removed()) === documents.length);
  if (failure()) {
    throw Object.assign(new Error(failure()), { code: DATA_CORRUPTION_DETECTED });
  }
  await server.admin({ setParameter: 1, ttlMonitorEnabled: false });
  await expectFrom(codes.find(), []);
}

/** Leaves the server stopped, and gives a directory in which every write is in compacted table files. */
async function makeTables(t, server, dbpath) {
  const codes = server.db().collection('codes');
  await codes.createIndexes([{ key: { code: 1 } }, { key: { at: 1 }, expireAfterSeconds: 60 }]);
  for (const parity of [0, 1]) {
    await codes.insertMany(documents.filter(({ _id }) => _id % 2 === parity));
    await server.admin({ fsync: 1 });
  }
  await server.db().command({ compact: 'codes' });
  await server.stop();
  const sound = await scratchDirectory(t);
  fs.cpSync(dbpath, sound, { recursive: true, filter: (path) => !path.endsWith('ballast') });
  return sound;
}

/** The names of the walks that failed, or 'start'. */
async function failuresAfter(t, server, sound, name, damage) {
  const copy = await scratchDirectory(t);
  fs.cpSync(sound, copy, { recursive: true });
  damage(join(copy, 'store', name));
  const failed = [];
  try {
    await server.launch({ args: ['--dbpath', copy] });
  } catch (error) {
    await assert.rejects(server.kill(), /ended with 100:/);
    assert.ok(error.message.includes(name), error);
    return ['start'];
  }
  try {
    for (const [title, walk] of Object.entries({ ...WALKS, sweep })) {
      await walk(server.db().collection('codes'), server, t).catch((error) => {
        assert.ok(error.code === DATA_CORRUPTION_DETECTED && error.message.includes(name), error);
        failed.push(title);
      });
    }
  } finally {
    await server.kill();
  }
  return failed;
}

test('no walk passes over a damaged block, and no backup copies one', { skip: mountObstacle() }, async (t) => {
  const disk = await mountSmallDisk(32);
  const server = await Server.start({ args: ['--dbpath', disk.dbpath], parameters: { ttlMonitorEnabled: false } });
  t.after(() => server.close().finally(disk.unmount));
  const sound = await makeTables(t, server, disk.dbpath);
  assert.deepEqual(await failuresAfter(t, server, sound, tablesIn(sound)[0], () => {}), []);

  const filesThatFailed = Object.fromEntries([...Object.keys(WALKS), 'sweep', 'start'].map((title) => [title, new Set()]));
  for (const name of tablesIn(sound)) {
    for (const [place, damage] of Object.entries(DAMAGES)) {
      await t.test(`${name}, ${place}`, async (inner) => {
        const failed = await failuresAfter(inner, server, sound, name, damage);
        assert.ok(failed.includes('start') || failed.includes('backup'), 'the damage was copied');
        failed.forEach((title) => filesThatFailed[title].add(name));
      });
    }
  }
  for (const title of [...Object.keys(WALKS), 'sweep']) {
    assert.ok(filesThatFailed[title].size > 1, `"${title}" met damage in ${filesThatFailed[title].size} files`);
  }
});
