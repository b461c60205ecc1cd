import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { startServer, waitFor } from './support/index.js';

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
