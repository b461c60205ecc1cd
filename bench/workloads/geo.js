// Queries by location: places that crowd round 50 towns, and one small polygon for every 50 of them.
import assert from 'node:assert/strict';
import { timed } from '../samples.js';
import { atLeast, row } from '../table.js';

const TOWNS = 50;
const TOWN_DEGREES = 0.5;
const KINDS = 20;
const BATCH = 10_000;
const SECONDS_A_QUERY = 1;
const METERS_A_DEGREE = 111_319;

/** In [0, 1), and the same in every run. */
const fraction = (n, salt) => Math.abs(Math.sin(n * 12.9898 + salt * 78.233) * 43758.5453) % 1;

function spot(n) {
  const town = n % TOWNS;
  return [-10 + 40 * fraction(town, 1), 36 + 20 * fraction(town, 2)].map(
    (center, axis) => center + TOWN_DEGREES * fraction(n, 3 + axis),
  );
}

const point = (coordinates) => ({ type: 'Point', coordinates });

function hexagon([x, y], radius) {
  const corner = (_, i) => [x + radius * Math.cos(((i % 6) * Math.PI) / 3), y + radius * Math.sin(((i % 6) * Math.PI) / 3)];
  return { type: 'Polygon', coordinates: [Array.from({ length: 7 }, corner)] };
}

async function load(collection, count, make) {
  for (let first = 0; first < count; first += BATCH) {
    await collection.insertMany(Array.from({ length: Math.min(BATCH, count - first) }, (_, i) => make(first + i)));
  }
}

/** Each is a title and a function that makes a command for a spot. `radius(n)` is that of a circle of n places. */
function queries(count) {
  const radius = (places) => TOWN_DEGREES * Math.sqrt((places * TOWNS) / count / Math.PI);
  const find = (filter, more) => ({ find: 'places', filter, batchSize: 10_000, ...more });
  const near = (at, more) => ({ $near: { $geometry: point(at), ...more } });
  const cap = (at, places) => ({ $geoWithin: { $centerSphere: [at, (radius(places) * Math.PI) / 180] } });
  const box = (at, half) => ({ $geoWithin: { $box: [at.map((each) => each - half), at.map((each) => each + half)] } });
  const zones = (filter) => ({ ...find({ area: filter }), find: 'zones' });
  const geoNear = (at) => ({ $geoNear: { near: point(at), key: 'at', distanceField: 'meters' } });
  return {
    nearest: ['the 10 nearest', (at) => find({ at: near(at) }, { limit: 10 })],
    ofKind: ['the 10 nearest of one kind in 20', (at) => find({ at: near(at), kind: 7 }, { limit: 10 })],
    inReach: ['$near with a $maxDistance', (at) => find({ at: near(at, { $maxDistance: radius(500) * METERS_A_DEGREE }) })],
    stage: ['$geoNear and $limit 100', (at) => ({ aggregate: 'places', pipeline: [geoNear(at), { $limit: 100 }], cursor: {} })],
    polygon: ['within a hexagon', (at) => find({ at: { $geoWithin: { $geometry: hexagon(at, radius(100)) } } })],
    counted: ['count within a $centerSphere', (at) => ({ count: 'places', query: { at: cap(at, 1000) } })],
    flatNearest: ['the 10 nearest by a 2d index', (at) => find({ pair: { $near: at } }, { limit: 10 })],
    box: ['within a $box by a 2d index', (at) => find({ pair: box(at, radius(100)) })],
    holding: ['polygons that hold a point', (at) => zones({ $geoIntersects: { $geometry: point(at) } })],
    meeting: ['polygons that meet a hexagon', (at) => zones({ $geoIntersects: { $geometry: hexagon(at, radius(500)) } })],
  };
}

/** One client asks about the same spots of each server, as many as it has time for. */
async function ask(peer, command) {
  const startedMs = performance.now();
  let asked = 0;
  let found = 0;
  for (; performance.now() - startedMs < SECONDS_A_QUERY * 1000; asked++) {
    const { n, cursor } = await peer.db.command(command(spot(asked + 1e9)), { fieldsAsRaw: { firstBatch: true } });
    found += n ?? cursor.firstBatch.length;
  }
  assert.ok(found > 0);
  return { asked, us: ((performance.now() - startedMs) * 1000) / asked };
}

async function measure(peer, count) {
  await peer.start();
  const [places, zones] = ['places', 'zones'].map((name) => peer.db.collection(name));
  const zoneRadius = TOWN_DEGREES * Math.sqrt((50 * TOWNS) / count / Math.PI);
  await load(places, count, (n) => ({
    _id: n,
    at: point(spot(n)),
    pair: spot(n),
    kind: Math.floor(KINDS * fraction(n, 5)),
    name: `place number ${n}`,
  }));
  await load(zones, count / 50, (n) => ({ _id: n, area: hexagon(spot(n), zoneRadius) }));
  const figures = {
    build: (await timed(() => places.createIndex({ at: '2dsphere' }))).seconds,
    buildFlat: (await timed(() => places.createIndex({ pair: '2d' }))).seconds,
    buildZones: (await timed(() => zones.createIndex({ area: '2dsphere' }))).seconds,
  };
  await peer.settle();
  for (const [key, [, command]] of Object.entries(queries(count))) {
    const { asked, us, cpuSeconds } = await peer.metered(() => ask(peer, command));
    Object.assign(figures, { [key]: us, [`${key}Cpu`]: (cpuSeconds * 1e6) / asked });
  }
  return figures;
}

export default function workloads({ quick }) {
  const count = quick ? 100_000 : 1e6;
  const on = `On ${count.toLocaleString('en')} places:`;
  const target = atLeast(1);
  return [
    {
      name: 'geo',
      measure: (peer) => measure(peer, count),
      rows: [
        ...Object.entries(queries(count)).flatMap(([key, [title]]) => [
          row(`${on} ${title} (µs)`, key, { target }),
          row(`${on} ${title}, server CPU (µs)`, `${key}Cpu`, { target }),
        ]),
        row(`${on} build a 2dsphere index (s)`, 'build', { target }),
        row(`${on} build a 2d index (s)`, 'buildFlat', { target }),
        row(`${on} build a 2dsphere index of the polygons (s)`, 'buildZones', { target }),
      ],
    },
  ];
}
