// Time-series collections: the server's CPU for loads and queries, the disk, a mass expiry, and memory with many series.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { Double, ObjectId } from 'mongodb';
import { measureRow, quiet, summarize } from '../everyday/measure.js';
import { load, randomFrom } from '../everyday/work.js';
import { timed } from '../samples.js';
import { atLeast, atMost, row } from '../table.js';

const HOUR_MS = 3_600_000;
const YEAR_S = 365 * 24 * 3600;
const SINGLE_INSERTS = 2000;
const ACTIVE_SERIES = 100_000;
const SIZING_RULE_MB = 512 + 200;
const RECLAIM_MS = 12_000; // For the space of the rows that have been packed to come back.
const REST_MS = 1500;
const DISK_WAIT_S = 30;

const idOf = (i) => new ObjectId(i.toString(16).padStart(24, '6500000012345678ab000000'));

/** A hundred sensors that report every ten seconds. */
function regular(startMs) {
  const random = randomFrom(3);
  const warmth = Array(100).fill(200);
  return (i) => ({
    _id: idOf(i),
    at: new Date(startMs + Math.floor(i / 100) * 10_000),
    sensor: { site: Math.floor((i % 100) / 10), id: i % 100 },
    celsius: new Double((warmth[i % 100] += random(5) - 2) / 10),
    humidity: 40 + random(20),
    up: true,
  });
}

/** A thousand sensors, a few of them far busier. Times jitter, one reading in 50 is late, and fields come and go. */
function irregular(startMs) {
  const random = randomFrom(4);
  const warmth = Array(1000).fill(2000);
  return (i) => {
    const id = Math.floor(random(1000) ** 2 / 1000);
    return {
      _id: idOf(i),
      at: new Date(startMs + i * 100 + random(100) - (random(50) === 0 ? random(Math.min(i * 100, HOUR_MS)) : 0)),
      sensor: { site: id % 10, id },
      celsius: new Double((warmth[id] += random(41) - 20) / 100),
      ...(random(10) > 0 && { humidity: 40 + random(20) }),
      ...(random(20) === 0 && { state: ['idle', 'heating', 'cooling'][random(3)], load: random(1e9) / 7 }),
    };
  };
}

function createReadings(db) {
  const options = { timeseries: { timeField: 'at', metaField: 'sensor' }, expireAfterSeconds: YEAR_S };
  return db.createCollection('readings', options);
}

/** Ebb packs the last readings only once the collection is quiet, and that is part of the load's cost. */
async function loadAndRest(readings, count, readingAt) {
  await load(readings, count, readingAt);
  await sleep(REST_MS);
  return count;
}

/** Both kinds of data have a reading for each 100 ms. `readings` is missing when only the titles are wanted. */
function rowsOf(readings, count, startMs, readingAt) {
  const ask = (title, times, unitsEach, ...stages) => ({ title, times, unitsEach, run: () => readings.aggregate(stages).toArray() });
  const hour = { $dateTrunc: { date: '$at', unit: 'hour' } };
  const byId = { $sort: { _id: 1 } };
  const tenMinutes = { $gte: new Date(startMs + 2 * HOUR_MS), $lt: new Date(startMs + 2 * HOUR_MS + 600_000) };
  const moving = { m: { $sum: '$humidity', window: { documents: [-30, 0] } } };
  return [
    { title: 'load, for each reading', unitsEach: count, writes: true, run: () => loadAndRest(readings, count, readingAt) },
    ask('one sensor by the hour', 20, 1, { $match: { 'sensor.id': 7 } }, { $group: { _id: hour, top: { $max: '$celsius' } } }, byId),
    ask('all sensors by the hour, for each reading', 3, count, { $group: { _id: hour, sum: { $sum: '$humidity' } } }, byId),
    ask('ten minutes of all', 20, 1, { $match: { at: tenMinutes } }, { $count: 'n' }),
    ask(
      "each sensor's latest",
      5,
      1,
      { $sort: { sensor: 1, at: -1 } },
      { $group: { _id: '$sensor', at: { $first: '$at' }, celsius: { $first: '$celsius' } } },
      { $group: { _id: null, at: { $min: '$at' }, sensors: { $sum: 1 } } },
    ),
    ask('over a threshold, for each reading', 3, count, { $match: { celsius: { $gt: 40 } } }, { $count: 'n' }),
    ask(
      'a moving sum at one site of ten, for each reading',
      1,
      count / 10,
      { $match: { 'sensor.site': 3 } },
      { $setWindowFields: { partitionBy: '$sensor.id', sortBy: { at: 1, _id: 1 }, output: moving } },
      { $group: { _id: null, top: { $max: '$m' } } },
    ),
    {
      title: 'insert one reading',
      times: SINGLE_INSERTS,
      writes: true,
      run: async (i) => (await readings.insertOne(readingAt(count + i))).acknowledged,
    },
  ];
}

async function storedBytes(peer) {
  await peer.client.db('admin').command({ fsync: 1 });
  return (await peer.db.command({ collStats: 'readings' })).totalSize;
}

/** The size once it has come down to `enough`, or the wait is over. Nobody asks for a compaction. */
async function settledBytes(peer, enough) {
  let bytes = await storedBytes(peer);
  for (let second = 0; second < DISK_WAIT_S && bytes > enough; second++) {
    await sleep(1000);
    bytes = await storedBytes(peer);
  }
  return bytes;
}

/** Until the server has removed all that it will. mongod hides nothing, and leaves the buckets that straddle the time. */
async function expireThird(peer, readings, untilMs) {
  const expireAfterSeconds = Math.round((Date.now() - untilMs) / 1000);
  const isStored = async () =>
    peer.kind === 'mongod'
      ? (await readings.findOne({ at: { $lt: new Date(untilMs - HOUR_MS) } })) !== null
      : (await peer.db.command({ expiryReport: 'readings' })).indexes[0].lagMillis > HOUR_MS;
  const { seconds } = await timed(async () => {
    await peer.db.command({ collMod: 'readings', expireAfterSeconds });
    while (await isStored()) {
      await sleep(5);
    }
  });
  return seconds;
}

function workload(name, label, count, dataFrom) {
  const startMs = Math.floor((Date.now() - count * 100) / HOUR_MS) * HOUR_MS - HOUR_MS;
  const titles = rowsOf(undefined, count, startMs).map(({ title }) => title);
  const on = `${count.toLocaleString('en')} ${label} readings.`;
  return {
    name,
    async measure(peer) {
      await peer.start();
      const readings = await createReadings(peer.db);
      const figures = {};
      for (const each of rowsOf(readings, count, startMs, dataFrom(startMs))) {
        Object.assign(figures, await measureRow(peer, each));
      }
      await sleep(RECLAIM_MS);
      const bytes = await storedBytes(peer);
      const expiry = await expireThird(peer, readings, startMs + (count * 100) / 3);
      const left = (await settledBytes(peer, 0.75 * bytes)) / bytes;
      return { ...figures, bytes: bytes / count, expiry, left };
    },
    rows: [
      ...titles.map((title) => row(`${on} ${title} (CPU, µs)`, title, { target: atLeast(1) })),
      row(`${on} bytes on disk for each`, 'bytes', { target: atLeast(1) }),
      row(`${on} expire a third (s)`, 'expiry', { target: atLeast(10) }),
      row(`${on} share of the disk that is left, unasked`, 'left', { target: atMost(0.75) }),
    ],
    report: (result) => summarize(name, titles, result, 1),
  };
}

async function measureManySeries(peer, count) {
  await peer.start();
  const readings = await createReadings(peer.db);
  const startMs = Date.now() - 24 * HOUR_MS;
  const random = randomFrom(5);
  const readingAt = (i) => ({
    _id: idOf(i),
    at: new Date(startMs + Math.floor(i / ACTIVE_SERIES) * 10_000),
    sensor: `sensor-${i % ACTIVE_SERIES}`,
    celsius: new Double(random(400) / 10),
  });
  const { cpuSeconds } = await peer.metered(async () => {
    await loadAndRest(readings, count, readingAt);
    await quiet(peer);
  });
  assert.equal(await readings.countDocuments(), count);
  return { cpu: (cpuSeconds * 1e6) / count, peak: peer.peakMegabytes() };
}

export default function workloads({ quick, documents }) {
  const count = documents ?? (quick ? 1e6 : 50e6);
  const many = Math.min(count, 10e6);
  const on = `${many.toLocaleString('en')} readings of ${ACTIVE_SERIES.toLocaleString('en')} series.`;
  return [
    workload('series-regular', 'regular', count, regular),
    workload('series-irregular', 'irregular', count, irregular),
    {
      name: 'series-many',
      measure: (peer) => measureManySeries(peer, many),
      rows: [
        row(`${on} load, for each reading (CPU, µs)`, 'cpu', { target: atLeast(1) }),
        row(`${on} peak memory (MB)`, 'peak', { target: atMost(SIZING_RULE_MB) }),
      ],
    },
  ];
}
