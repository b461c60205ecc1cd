// The status page in a real browser. The tests go on from each other, on one page that is never loaded again.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { sharedServer } from '../e2e/support/index.js';
import { HOSTILE, SECRET, WITH_HTTP, httpAddress, loadSample, resume } from '../e2e/support/monitoring.js';
import { privateHost } from '../e2e/support/replica-set.js';
import { launchBrowser } from './browser.js';

const binding = ['--httpBindIp', privateHost()];
const server = await sharedServer({ args: [...WITH_HTTP.args, ...binding] });
const address = httpAddress(server);
const browser = await launchBrowser();
after(() => browser.close());
const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
page.setDefaultTimeout(120_000);

const requests = new Set();
const faults = [];
page.on('request', (request) => requests.add(request.url().replace(/\?.*/, '')));
page.on('pageerror', (error) => faults.push(error.message));
page.on('dialog', (dialog) => faults.push(dialog.message()));
page.on('console', (message) => /^Failed to load/.test(message.text()) || faults.push(message.text()));

const cards = page.locator('article');
const see = (text, within = page) => within.getByText(text).first().waitFor();

test('with no TTL index, it says how to make one', async () => {
  await page.goto(address);
  await see('Nothing expires yet');
  assert.equal(await cards.count(), 0);
});

test("it plots an index's coming expiries, backlog and disk, and follows them", async () => {
  await loadSample(server.db('shop'), 'carts');
  await server.admin({ fsync: 1 });
  await cards.getByRole('img', { name: /^Backlog: 7 lag/ }).waitFor();
  await cards.getByRole('img', { name: /^Disk: [1-9]/ }).waitFor();
  await cards.getByRole('img', { name: /^Coming expiries: 8 within 1 d/ }).waitFor();
  assert.deepEqual(await cards.getByRole('listitem').allTextContents(), ['2 non-date writes', 'Removal paused']);

  await page.getByLabel('Look ahead').selectOption('hour');
  const plot = cards.getByRole('img', { name: /^Coming expiries: 5 within 1 h/ });
  const [bar, whole] = [await plot.locator('.area').boundingBox(), await plot.boundingBox()];
  assert.ok(Math.abs((bar.x - whole.x) / whole.width - 0.5) < 0.1, 'half an hour is half way along');
  await page.mouse.move(bar.x + bar.width / 2, bar.y + bar.height / 2);
  await see(/^in \d+ min to \d+ min$/, cards);

  await resume(server.db('shop'), 'carts');
  await see('10 stored · 7 removed');
  assert.ok((await cards.locator('.backlog .line').boundingBox()).height > 30, 'the line falls from 7 to 0');
});

test("an index's rules are on its card, and one that is stuck is a notice", async () => {
  const db = server.db('shop');
  await db.createCollection('<u>', { validator: { fit: true } });
  await db.command({ collMod: 'carts', expiryRules: [{ name: 'cold', archive: 'at_1', into: '<u>' }] });
  await db.collection('carts').insertOne({ kind: SECRET, at: new Date(0) });
  await see('Rule cold of shop.carts cannot write to <u> (DocumentValidationFailure). It keeps 1 for later.');
  await db.collection('<u>').drop();
  await see('cold: archive → <u> · 1', cards);
});

test('names that look like HTML stay text', async () => {
  await server.db('<b>').collection(HOSTILE).createIndex({ at: 1 }, { expireAfterSeconds: 0, name: '<i>&amp;' });
  await see('<i>&amp;');
  const shown = '<b>.</script><img src=x onerror=alert(1)>"\\\\u{a}\\u{1b}[2J\\u{9b}\\u{202e}日本';
  assert.deepEqual(await cards.locator('h3').allTextContents(), ['shop.carts', shown]);
  assert.equal(await page.locator('body :is(img, b, i)').count(), 0);
});

test('hundreds of indexes come a few at a time, and can be filtered', async () => {
  const indexes = Array.from({ length: 60 }, (_, i) => ({
    key: { [`f${i}`]: 1 },
    name: `n${i}`,
    expireAfterSeconds: 9,
  }));
  for (const name of ['a', 'b', 'c', 'd', 'e'.repeat(200)]) {
    await server.db('many').collection(name).createIndexes(indexes);
  }
  await see('302 TTL indexes');
  assert.equal(await cards.count(), 25);
  await page.getByRole('button', { name: 'Show more (277 left)' }).click();
  assert.equal(await cards.count(), 50);
  await page.getByLabel('Filter by name').fill('EE n59');
  await see('1 of 302 TTL indexes');
  assert.equal(await cards.count(), 1);
});

test('it fits a phone, and has a dark scheme', async () => {
  const background = () => page.evaluate('getComputedStyle(document.body).backgroundColor');
  const light = await background();
  await page.emulateMedia({ colorScheme: 'dark' });
  assert.notEqual(await background(), light);
  await page.setViewportSize({ width: 340, height: 700 });
  assert.equal(await page.evaluate('document.documentElement.scrollWidth'), 340);
});

test('it tells when the server is gone, and goes on when it is back', async () => {
  await server.stop();
  await see('The server does not answer.');
  assert.equal(await cards.count(), 1);
  const args = ['--httpPort', new URL(address).port, ...binding];
  await server.launch({ args, parameters: { ttlMonitorEnabled: false } });
  await see('The brake is on');
  assert.equal(await page.locator('.notice').count(), 1);
});

test('it asked for nothing but its figures, and met no error', () => {
  assert.deepEqual([...requests], [`${address}/`, `${address}/status.json`]);
  assert.deepEqual(faults, []);
});
