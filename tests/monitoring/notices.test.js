// What the status page says of a server that is in trouble, each on a server of its own.
import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { Server, secondsFromNow, startServer } from '../e2e/support/index.js';
import { WITH_HTTP, httpAddress, loadSample } from '../e2e/support/monitoring.js';
import { ReplicaSet } from '../e2e/support/replica-set.js';
import { mountObstacle, mountSmallDisk } from '../e2e/support/small-disk.js';
import { Machines } from '../faults/machines.js';
import { launchBrowser } from './browser.js';

const browser = await launchBrowser();
after(() => browser.close());

async function open(t, server, prepare = () => {}) {
  const page = await browser.newPage();
  t.after(() => page.close());
  page.setDefaultTimeout(120_000);
  await prepare(page);
  await page.goto(httpAddress(server));
  await page.getByText('Live').waitFor();
  return { page, notice: (text) => page.locator('.notice').getByText(text) };
}

describe('notices', { concurrency: 3 }, () => {
  test('removal that is late', async (t) => {
    const server = await startServer(t, WITH_HTTP);
    await loadSample(server.db(), 'a_paused');
    const codes = server.db().collection('codes');
    await codes.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
    await codes.insertMany(Array.from({ length: 300 }, (_, i) => ({ at: secondsFromNow(i) })));
    await server.admin({ fsync: 1, lock: true });
    const { page, notice } = await open(t, server);
    await notice(/^Removal is late in 1 index, by up to \d/).waitFor();
    assert.match(await page.locator('article').first().textContent(), /test\.codes.*Late by \d/s);
    await server.admin({ fsyncUnlock: 1 });
    await notice('Removal is late').waitFor({ state: 'detached' });
  });

  test('the clock guard', async (t) => {
    const machines = await Machines.start(1, { namespaces: false });
    const server = await startServer(t, { ...machines.serverOptions(0), ...WITH_HTTP });
    t.after(() => machines.close());
    const { notice } = await open(t, server);
    machines.skew(0, 86_400_000);
    await notice(/^The clock has leapt (1 d|23 h 59 min) ahead.*expiryAcceptClock/).waitFor();
    await server.admin({ expiryAcceptClock: 1 });
    await notice('The clock has leapt').waitFor({ state: 'detached' });
  });

  test('a full disk', { skip: mountObstacle() }, async (t) => {
    const disk = await mountSmallDisk(32);
    const server = await Server.start({ args: [...WITH_HTTP.args, '--dbpath', disk.dbpath] });
    t.after(() => server.close().finally(disk.unmount));
    const { notice } = await open(t, server);
    disk.fill();
    await notice('the disk is full, so writes are refused').waitFor();
    disk.free();
    await notice('the disk is full').waitFor({ state: 'detached' });
  });

  test('a secondary, which counts what never expires as the primary does', async (t) => {
    const set = new ReplicaSet(() => WITH_HTTP);
    t.after(() => set.close());
    await set.initiate(2);
    await loadSample(set.client.db('shop'), 'carts');
    const { page, notice } = await open(t, (await set.secondaries())[0]);
    await notice('This member is a secondary.').waitFor();
    await notice('2 documents will never expire').waitFor();
    await set.client.db('shop').collection('carts').deleteMany({ at: { $type: 'string' } });
    await notice('will never expire').waitFor({ state: 'detached' });
    assert.equal(await page.getByText('Late by').count(), 0);
  });

  test("a server that hangs, within five seconds of the page's clock", async (t) => {
    const server = await startServer(t, WITH_HTTP);
    const { page, notice } = await open(t, server, async ({ clock }) => {
      await clock.install({ time: 0 });
      await clock.pauseAt(3_600_000);
    });
    process.kill(server.pid, 'SIGSTOP');
    try {
      await page.clock.runFor(5000);
      assert.equal(await notice('The server does not answer.').count(), 1);
    } finally {
      process.kill(server.pid, 'SIGCONT');
    }
    await page.clock.resume();
    await page.getByText('Live').waitFor();
  });
});
