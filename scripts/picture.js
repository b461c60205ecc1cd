// Makes docs/status.png: the status page of a server that holds a shop's data, under a minute of traffic.
// Run it after ./dev test: node_modules/.bin/node scripts/picture.js
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { WITH_HTTP, httpAddress } from '../tests/e2e/support/monitoring.js';
import { ROOT, Server } from '../tests/e2e/support/server.js';
import { launchBrowser } from '../tests/monitoring/browser.js';

const [MINUTE_S, HOUR_S, DAY_S] = [60, 3600, 86_400];
const TRAFFIC_S = 60;

/** @type {(periodS: number, depth: number) => (ageS: number) => number} */
const tide = (periodS, depth) => (ageS) => 1 - depth * (0.5 + 0.5 * Math.cos((2 * Math.PI * ageS) / periodS + 1));

// `busy` says, from 0 to 1, how much was written that long ago.
const COLLECTIONS = [
  { ns: 'auth.codes', lifetimeS: 5 * MINUTE_S, documents: 9000, busy: tide(170, 0.6) },
  { ns: 'auth.logins', lifetimeS: 30 * MINUTE_S, documents: 40_000, busy: tide(2600, 0.7), strings: 31 },
  { ns: 'logs.requests', lifetimeS: 7 * DAY_S, documents: 48_000, busy: tide(DAY_S, 0.85) },
  { ns: 'shop.carts', lifetimeS: DAY_S, documents: 36_000, busy: tide(DAY_S, 0.9), removal: { keepSeconds: HOUR_S } },
];

/** @type {(ageS: number) => object} */
const event = (ageS) => ({ at: new Date(Date.now() - ageS * 1000), token: crypto.randomUUID(), seen: 1 });

/** @type {(server: Server, shape: (typeof COLLECTIONS)[number]) => Promise<import('mongodb').Collection>} */
async function fill(server, { ns, lifetimeS, documents, busy, strings = 0, removal }) {
  const [database, name] = ns.split('.');
  const collection = server.db(database).collection(name);
  await collection.createIndex({ at: 1 }, { expireAfterSeconds: lifetimeS });
  if (removal) {
    await collection.db.command({ collMod: name, index: { name: 'at_1', removal } });
  }
  const ages = Array.from({ length: documents }, () => Math.random() * (lifetimeS + (removal?.keepSeconds ?? 0)));
  const dated = ages.filter((ageS) => Math.random() < busy(ageS)).map(event);
  await collection.insertMany([...dated, ...Array.from({ length: strings }, () => ({ at: new Date().toJSON() }))]);
  return collection;
}

const server = await Server.start(WITH_HTTP);
const browser = await launchBrowser();
try {
  const collections = [];
  for (const shape of COLLECTIONS) {
    collections.push(await fill(server, shape));
  }
  for (let second = 0; second < TRAFFIC_S; second++) {
    const writes = collections.map((collection, i) => {
      const { documents, lifetimeS } = COLLECTIONS[i];
      const length = Math.ceil((documents / lifetimeS) * (0.5 + Math.random()));
      return collection.insertMany(Array.from({ length }, () => event(0)));
    });
    await Promise.all([sleep(1000), ...writes]);
  }
  const page = await browser.newPage({ viewport: { width: 1200, height: 600 } });
  await page.goto(httpAddress(server));
  await page.getByText('Live').waitFor();
  await page
    .locator('#identity')
    .evaluate((line) => (line.textContent = line.textContent.replace(/^\S+/, 'db1:27017')));
  await page
    .locator('.mend:not([hidden]) code')
    .evaluate((line) => (line.textContent = line.textContent.replace(/127\S+/, 'db1:27017')));
  await page.screenshot({ path: join(ROOT, 'docs/status.png'), fullPage: true });
} finally {
  await browser.close();
  await server.close();
}
