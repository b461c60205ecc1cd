// A client of the kill and fault runs (see clients.js) that keeps a time-series collection packing and expiring. Each
// batch has readings that expire in a moment and readings that last, in the same blocks.
import assert from 'node:assert/strict';

const SERIES = 3;
const LASTING = 60;
const FLEETING = 30;
const LASTING_MS = 6 * 3_600_000;
const BATCHES_KEPT = 40;

const lastingReading = (batch, i, startMs) => ({ at: new Date(startMs + i), m: i % SERIES, batch, i, v: (batch + i) / 4 });

/** `skewMs` is how far the server's clock may be behind. */
export function readings(random, skewMs = 0) {
  /** For each batch, when its lasting readings begin, and the numbers of them that there may be. */
  const batches = new Map();
  const ANY = [...Array(LASTING + 1).keys()];
  let next = 0;

  async function insert(collection) {
    const [batch, nowMs] = [next++, Date.now()];
    const known = { startMs: nowMs + LASTING_MS - random.int(0, 5000), counts: [0, LASTING] };
    batches.set(batch, known);
    const documents = [
      ...Array.from({ length: LASTING }, (_, i) => lastingReading(batch, i, known.startMs)),
      ...Array.from({ length: FLEETING }, (_, i) => ({ at: new Date(nowMs + random.int(0, 100)), m: i % SERIES })),
    ];
    await collection.insertMany(documents);
    known.counts = [LASTING];
  }

  /** A delete packs the rows of its series, and then rewrites their blocks one by one. */
  async function remove(collection) {
    const [batch] = batches.keys();
    batches.get(batch).counts = ANY;
    await collection.deleteMany({ batch });
    batches.delete(batch);
  }

  return {
    activity: 'writing readings',
    prepare: (db) =>
      db.createCollection('readings', { timeseries: { timeField: 'at', metaField: 'm' }, expireAfterSeconds: 0 }),
    async step(db) {
      const collection = db.collection('readings');
      const removes = batches.size > BATCHES_KEPT || (batches.size > 1 && random.chance(0.3));
      await (removes ? remove(collection) : insert(collection));
      return random.chance(0.05) ? db.command({ compact: 'readings' }) : true;
    },
    async check(db) {
      const startedMs = Date.now();
      const all = await db.collection('readings').find({}, { projection: { _id: 0 } }).toArray();
      assert.deepEqual(all.filter(({ at }) => at < startedMs - skewMs), [], 'expired readings have come back');
      const found = Map.groupBy(all.filter((reading) => 'batch' in reading), ({ batch }) => batch);
      for (const batch of new Set([...found.keys(), ...batches.keys()])) {
        const [own, known] = [found.get(batch) ?? [], batches.get(batch)];
        assert.ok(known?.counts.includes(own.length), `a write was lost: batch ${batch} has ${own.length} readings`);
        assert.equal(new Set(own.map(({ i }) => i)).size, own.length, `a reading of batch ${batch} was doubled`);
        own.forEach((reading) => assert.deepEqual(reading, lastingReading(batch, reading.i, known.startMs)));
        known.counts = [own.length];
      }
    },
  };
}
