// The samples that ebb_load writes, and samples taken while it runs.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** A sample for each request: `{atMs, us}`. */
export function readSamples(path) {
  const values = new Float64Array(new Uint8Array(readFileSync(path)).buffer);
  return Array.from({ length: values.length / 2 }, (_, i) => ({ atMs: values[2 * i], us: values[2 * i + 1] }));
}

/** In milliseconds, over the requests that began in the interval. */
export function p99(samples, fromMs = 0, toMs = Infinity) {
  const inside = samples.filter(({ atMs }) => atMs >= fromMs && atMs < toMs);
  const lengths = Float64Array.from(inside, ({ us }) => us).sort();
  return lengths[Math.floor(lengths.length * 0.99)] / 1000;
}

/** The figures of several runs as one: the median of each number, or else the first that is no number. */
export function medians(runs) {
  const median = (key) => {
    const sorted = runs.map((run) => run[key]).sort((a, b) => a - b);
    return (sorted[(runs.length - 1) >> 1] + sorted[runs.length >> 1]) / 2;
  };
  const merge = (key) => {
    const other = runs.find((run) => typeof run[key] !== 'number');
    return [key, other ? other[key] : median(key)];
  };
  return runs.find(({ failure }) => failure) ?? Object.fromEntries(Object.keys(runs[0]).map(merge));
}

/** Calls `probe` again and again until `work` settles. Returns the work's result and what the probe gave. */
export async function watch(work, everyMs, probe) {
  let over = false;
  const ended = work.catch(() => {}).then(() => (over = true));
  const seen = [];
  while (!over) {
    seen.push(await probe());
    await Promise.race([sleep(everyMs, undefined, { ref: false }), ended]);
  }
  return [await work, seen];
}

export async function timed(work) {
  const startedMs = performance.now();
  const result = await work();
  return { result, seconds: (performance.now() - startedMs) / 1000 };
}

export function progress(text) {
  process.stderr.write(process.stderr.isTTY ? `\r\x1b[K${text}` : `${text}\n`);
}
