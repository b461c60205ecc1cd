// The long history with no mongod: another Ebb, with small documents and neither indexes nor expiry, is the reference.
import { test } from 'node:test';
import { startServer, waitFor } from '../e2e/support/index.js';
import { compareHistory } from './history.js';

test('a history of patches, sweeps and deletes changes no answer', async (t) => {
  const [subject, reference] = await Promise.all([startServer(t), startServer(t)]);
  await compareHistory(subject, reference, { seed: 1, steps: 320 });
  const ranges = async () => (await subject.admin({ serverStatus: 1 })).metrics.ttl.rangeDeletes;
  await waitFor('a run to be swept by range', async () => (await ranges()) > 0);
});
