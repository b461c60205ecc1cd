// The status page in a real browser. The tests go on from each other, on one page.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { secondsFromNow, sharedServer, waitFor } from '../e2e/support/index.js';
import { HOSTILE, SECRET, WITH_HTTP, ask, httpAddress, loadSample, mend, resume } from '../e2e/support/monitoring.js';
import { privateHost } from '../e2e/support/replica-set.js';
import { launchBrowser } from './browser.js';

const binding = ['--httpBindIp', privateHost()];
const server = await sharedServer({ args: [...WITH_HTTP.args, ...binding] });
const address = httpAddress(server);
const browser = await launchBrowser();
after(() => browser.close());
const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, hasTouch: true });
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
  await cards.getByRole('img', { name: /^Backlog: 7 lag/ }).waitFor();
  await cards.getByRole('img', { name: /^Disk: ≈[1-9]/ }).waitFor();
  await page.locator('#tiles').getByRole('img', { name: /^Disk: [1-9]/ }).waitFor();
  await cards.getByRole('img', { name: /^Coming expiries: 8 within [12] h/ }).waitFor();
  assert.deepEqual(await cards.getByRole('listitem').allTextContents(), ['2 documents will never expire', 'Removal paused']);

  await page.getByLabel('Look ahead').selectOption('hour');
  const plot = cards.getByRole('img', { name: /^Coming expiries: 5 within 1 h/ });
  const [bar, whole] = [await plot.locator('.area').boundingBox(), await plot.boundingBox()];
  assert.ok(Math.abs((bar.x - whole.x) / whole.width - 0.5) < 0.1, 'half an hour is half way along');
  await page.mouse.move(bar.x + bar.width / 2, bar.y + bar.height / 2);
  await see(/^in \d+ min to \d+ min$/, cards);
});

test('a plot can be read with a finger and with the keyboard', async () => {
  const [plot, caption] = [cards.locator('.coming svg'), cards.locator('.coming figcaption')];
  const { width } = await plot.boundingBox();
  await page.mouse.move(0, 0);
  await plot.tap({ position: { x: (width * 10.5) / 60, y: 10 } });
  assert.equal(await caption.textContent(), '0 in 10 min to 11 min');
  await page.locator('h1').tap();
  assert.match(await caption.textContent(), /^5 within 1 h/);

  await page.getByLabel('Look ahead').focus();
  for (const [key, expected] of [
    ['Tab', /^5 within 1 h/],
    ['ArrowRight', /^0 in 0 s to 1 min$/],
    ['ArrowRight', /^0 in 1 min to 2 min$/],
    ['End', /^0 in 59 min to 1 h$/],
    ['Escape', /^5 within 1 h/],
  ]) {
    await page.keyboard.press(key);
    assert.match(await caption.textContent(), expected, key);
  }
  await page.keyboard.press('Tab');
  await page.keyboard.press('ArrowLeft');
  assert.equal(await page.locator('#spoken').textContent(), '7 now');
  await page.locator('h1').tap();
});

test('a pause that has ended still shows after a reload, for a day', async () => {
  const past = async () => JSON.parse((await ask(server, '/status.json')).body).collections[0].indexes[0].past;
  await waitFor('a sample', async () => (await past()).backlog.includes(7), { everyMs: 200 });
  await resume(server.db('shop'), 'carts');
  await page.goto(`${address}/?past=day`);
  await see('10 stored · 7 removed');
  assert.match(await cards.locator('.backlog .axis').textContent(), /^−1 h 12 min.*peak 7/);
  assert.ok((await cards.locator('.backlog .line').boundingBox()).height > 30, 'the line falls from 7 to 0');
  assert.match(await page.locator('#backlog .axis').textContent(), /peak 7/);
});

test('"To fit" shows near and far deadlines alike', async () => {
  const both = server.db('shop').collection('both');
  await both.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
  await both.insertMany([600, 30 * 86_400, 30 * 86_400].map((seconds) => ({ at: secondsFromNow(seconds) })));
  await both.insertOne({ at: new Date('9999-12-31') });
  await cards.getByRole('img', { name: /^Coming expiries: 3 within 30 d/ }).waitFor();
  await both.drop();
});

test('the command that it gives mends what would never expire, whatever the names', async () => {
  const odd = server.db("o'd").collection(HOSTILE);
  await odd.insertMany([{ at: new Date().toJSON() }, { at: null }, {}]);
  await odd.createIndex({ at: 1 }, { expireAfterSeconds: 3600, name: '-a b' });
  const card = cards.filter({ hasText: '-a b' });
  await see('3 documents will never expire', card);
  const command = await card.locator('code').textContent();
  await mend(server, command.replace(new URL(address).hostname, server.host));
  await see('On time', card);
  assert.ok(await card.locator('code').isHidden());
  await odd.drop();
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
  await see('2 TTL indexes');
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
});

test('a paused index with a long lag comes before all the lesser problems', async () => {
  await server.db('many').collection('a').insertOne({});
  const stale = server.db('zoo').collection('stale');
  await stale.createIndex({ at: 1 }, { expireAfterSeconds: 0 });
  await stale.db.command({ collMod: 'stale', index: { name: 'at_1', removal: { paused: true } } });
  await stale.insertMany(Array.from({ length: 2000 }, () => ({ at: secondsFromNow(-3 * 86_400) })));
  await cards.first().getByRole('img', { name: /^Backlog: ≈2,000 lag 3 d/ }).waitFor();
  await page.locator('#tiles').getByRole('img', { name: /^Backlog: ≈2,000 ≈2,000 held/ }).waitFor();
  assert.match(await cards.nth(1).textContent(), /many\.a.*1 document will never expire/s);
  await stale.drop();
});

test('the filter and the order are kept in the address', async () => {
  await page.goto(`${address}/?order=nonsense`);
  await page.getByLabel('Filter by name').fill('EE n59');
  await page.getByLabel('Sort').selectOption('disk');
  assert.equal(new URL(page.url()).search, '?filter=EE+n59&order=disk');
  await page.reload();
  await see('1 of 302 TTL indexes');
  assert.deepEqual([await cards.count(), await page.getByLabel('Sort').inputValue()], [1, 'disk']);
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
  assert.equal(await page.getByText('does not answer').count(), 0);
});

test('it asked for nothing but its figures, and met no error', () => {
  assert.deepEqual([...requests], [`${address}/`, `${address}/status.json`]);
  assert.deepEqual(faults, []);
});
