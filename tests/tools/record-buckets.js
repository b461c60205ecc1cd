// Records the buckets that $MONGOD makes of varied readings, for tests/e2e/buckets.test.js and the fuzzer.
import { writeFile } from 'node:fs/promises';
import { show } from '../differential/notation.js';
import { Server } from '../e2e/support/index.js';
import { RECORDED_BUCKETS, TIME_SERIES, recordedReadings } from '../e2e/support/readings.js';
import { EXACT } from '../differential/connection.js';

const mongod = await Server.start({ program: process.env.MONGOD ?? 'mongod' });
try {
  const series = await mongod.db().createCollection('c', { timeseries: TIME_SERIES });
  await series.insertMany(recordedReadings());
  const buckets = await mongod.db().collection('system.buckets.c').find({}, EXACT).toArray();
  await writeFile(RECORDED_BUCKETS, buckets.map((bucket) => `${show(bucket)}\n`).join(''));
} finally {
  await mongod.close();
}
