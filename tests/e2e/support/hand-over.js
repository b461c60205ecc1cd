import { waitFor } from './index.js';

/** Steps a set's primary down. It tries again, since a secondary that was just primary stands aside for a second. */
export async function handOver(set) {
  const primary = await set.primary();
  await waitFor('another primary', async () => {
    await primary.admin({ replSetStepDown: 1, secondaryCatchUpPeriodSecs: 1 }).catch(() => {});
    return (await set.primary()) !== primary;
  });
}
