import assert from 'node:assert/strict';
import { waitFor } from './index.js';

const NOT_TAKEN_OVER = 262;
const NOT_PRIMARY = 10107;

/** Steps a set's primary down. It tries again, since a secondary that was just primary stands aside for a second. */
export async function handOver(set) {
  const primary = await set.primary();
  await waitFor('another primary', async () => {
    await primary
      .admin({ replSetStepDown: 1, secondaryCatchUpPeriodSecs: 1 })
      .catch((error) => assert.ok([NOT_TAKEN_OVER, NOT_PRIMARY].includes(error.code), error));
    return (await set.primary()) !== primary;
  });
}
