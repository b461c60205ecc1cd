// What the everyday rows share. A row has:
//   title
//   prepare()   optional; its cost is not counted
//   run(i)      gives an answer, which must be the same from every server
//   times       optional; how often to run it
//   unitsEach   optional; its cost is divided by this
//   writes      optional; the server's background work afterwards is part of its cost
//   late        optional; it runs after the others, which would pay for the disk space that it gives back later
import { hash } from 'node:crypto';

const BATCH = 1000;

/** 32 hexadecimal digits. */
export const digest = (seed) => hash('md5', String(seed));

/** Gives whole numbers below a limit, the same ones for the same seed. */
export function randomFrom(seed) {
  let state = seed;
  return (limit) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
}

export const repeat = (title, times, run) => ({ title, times, run });

export async function load(collection, count, documentAt) {
  for (let done = 0; done < count; done += BATCH) {
    await collection.insertMany(Array.from({ length: Math.min(BATCH, count - done) }, (_, i) => documentAt(done + i)));
  }
  return count;
}
