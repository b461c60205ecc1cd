// A collection large enough that indexing or expiring it lasts long enough for a test to step in.
import { secondsFromNow } from './index.js';

export const HOUR_S = 3600;
export const DAY_S = 24 * HOUR_S;

const DOCUMENTS = 40_000;
const BATCH = 5000;

/**
 * Fills `collection` with documents whose `at` is two hours old for an even `_id` and new for an odd one.
 * Each has `dates` dates there, and so as many index keys.
 */
export async function loadBacklog(collection, { dates = 1 } = {}) {
  const [old, recent] = [-2 * HOUR_S, 0].map((seconds) => {
    const all = Array.from({ length: dates }, (_, i) => secondsFromNow(seconds + i));
    return dates === 1 ? all[0] : all;
  });
  for (let first = 0; first < DOCUMENTS; first += BATCH) {
    await collection.insertMany(
      Array.from({ length: BATCH }, (_, i) => ({ _id: first + i, at: (first + i) % 2 ? recent : old })),
    );
  }
  return { total: DOCUMENTS, old: DOCUMENTS / 2, recent: DOCUMENTS / 2 };
}

export const OLD = { _id: { $mod: [2, 0] } };
export const RECENT = { _id: { $mod: [2, 1] } };

export function setLifetime(db, collection, seconds) {
  return db.command({ collMod: collection, index: { keyPattern: { at: 1 }, expireAfterSeconds: seconds } });
}

/** Keeps the reaper from the documents that the index on `at` expires. */
export function pauseRemoval(collection) {
  const index = { keyPattern: { at: 1 }, removal: { paused: true } };
  return collection.db.command({ collMod: collection.collectionName, index });
}

/** The documents that are on disk, expired or not. The count command gives only the live ones. */
export async function storedCount(collection) {
  return (await collection.db.command({ collStats: collection.collectionName })).count;
}

export async function ttlMetrics(server) {
  return (await server.admin({ serverStatus: 1 })).metrics.ttl;
}

export async function isValid(db, collection) {
  return (await db.command({ validate: collection })).valid;
}
