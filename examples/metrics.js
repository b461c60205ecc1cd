// Keeps a week of readings, and a year of them by the hour. No job runs outside: each reading is added to its hour as it
// expires. Run it again, and the hours grow.
//
//     node examples/metrics.js [mongodb://127.0.0.1:27017]
import { MongoClient } from 'mongodb';

const [uri = 'mongodb://127.0.0.1:27017'] = process.argv.slice(2);
const db = (await MongoClient.connect(uri)).db('examples');
const [MINUTE_MS, HOUR_MS, DAY_S] = [60_000, 3_600_000, 86_400];

const hourly = db.collection('load_hourly');
await hourly.createIndex({ last: 1 }, { expireAfterSeconds: 365 * DAY_S });
const group = {
  _id: { host: '$host', hour: { $dateTrunc: { date: '$at', unit: 'hour' } } },
  readings: { $count: {} },
  mean: { $avg: '$load' },
  peak: { $max: '$load' },
  last: { $max: '$at' },
};
const raw = await db.createCollection('load', {
  timeseries: { timeField: 'at', metaField: 'host', granularity: 'minutes' },
  expireAfterSeconds: 7 * DAY_S,
  expiryRules: [{ name: 'hourly', rollUp: '_time_', into: 'load_hourly', group }],
});

// A reading every 20 minutes: two hours of them from eight days ago, and two from today.
const thisHour = Date.now() - (Date.now() % HOUR_MS);
for (const start of [thisHour - 8 * DAY_S * 1000, thisHour - 2 * HOUR_MS]) {
  const loads = [1, 2, 6, 3, 4, 8];
  await raw.insertMany(loads.map((load, i) => ({ at: new Date(start + i * 20 * MINUTE_MS), host: 'web1', load })));
}

const smooth = { $avg: '$load', window: { range: [-20, 0], unit: 'minute' } };
const recent = await raw
  .aggregate([{ $setWindowFields: { partitionBy: '$host', sortBy: { at: 1 }, output: { smooth } } }])
  .toArray();
console.log(`This week, smoothed: ${recent.map((reading) => reading.smooth).join(' ')}`);

// The old readings were hidden at once, and are rolled up within a moment. This waits for that.
await db.command({ expiryPurge: 'load' });
for await (const { readings, mean, peak } of hourly.find().sort({ last: 1 })) {
  console.log(`An earlier hour: ${readings} readings, mean ${mean}, peak ${peak}`);
}
await db.client.close();
