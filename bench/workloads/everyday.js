// The server's CPU for everyday work of many kinds: at a base size, at ten times that, and with more data than cache.
import { setTimeout as sleep } from 'node:timers/promises';
import { eventRows } from '../everyday/events.js';
import { stateRows } from '../everyday/state.js';
import { digest } from '../everyday/work.js';
import { progress } from '../samples.js';
import { atLeast, row } from '../table.js';

const MEAN_TARGET = 3;
const WORST_TARGET = 1.2;
const SMALL_CACHE_GB = '0.25'; // The least that mongod takes.
const QUIET_MS = 50;

/** Waits until the server uses under a tenth of a core, and is not waiting for the disk either. */
async function quiet(peer) {
  for (let used = 1; used > QUIET_MS / 10_000 || peer.isBusy(); ) {
    const before = peer.fineCpuSeconds();
    await sleep(QUIET_MS);
    used = peer.fineCpuSeconds() - before;
  }
}

async function measureRow(peer, { title, prepare, run, times = 1, unitsEach = 1, writes }) {
  progress(`${peer.name}: ${title}`);
  if (prepare) {
    await prepare();
    await quiet(peer);
  }
  const answers = [];
  const before = peer.fineCpuSeconds();
  for (let i = 0; i < times; i++) {
    answers.push(await run(i));
  }
  if (writes) {
    await quiet(peer);
  }
  const cpuUs = (peer.fineCpuSeconds() - before) * 1e6;
  return { [title]: cpuUs / times / unitsEach, [`${title}, answer`]: digest(JSON.stringify(answers)) };
}

function summarize(name, titles, { ebb, ...rest }) {
  const others = Object.values(rest);
  if (ebb === undefined || others.length === 0 || [ebb, ...others].some(({ failure }) => failure)) {
    return undefined;
  }
  const differing = titles.filter((title) => others.some((other) => other[`${title}, answer`] !== ebb[`${title}, answer`]));
  if (differing.length > 0) {
    process.exitCode = 1;
    return `${name}: the servers gave DIFFERENT ANSWERS to "${differing.join('", "')}".`;
  }
  const ratios = titles.map((title) => Math.min(...others.map((other) => other[title])) / ebb[title]);
  const mean = Math.exp(ratios.reduce((sum, ratio) => sum + Math.log(ratio), 0) / ratios.length);
  const worst = Math.min(...ratios);
  const judged = (ratio, target) => `${ratio.toFixed(2)}× (target ${target}×, ${ratio >= target ? 'met' : 'MISSED'})`;
  return (
    `${name}: the geometric mean of ${ratios.length} rows is ${judged(mean, MEAN_TARGET)}. ` +
    `The worst is ${judged(worst, WORST_TARGET)}, for "${titles[ratios.indexOf(worst)]}".`
  );
}

/** `rowsIn` takes a database, or nothing for the titles alone. */
function workload(name, label, rowsIn, cacheGb) {
  const titles = rowsIn().map(({ title }) => title);
  const inTurn = (rows) => [...rows.filter(({ late }) => !late), ...rows.filter(({ late }) => late)];
  return {
    name,
    async measure(peer) {
      await peer.start(cacheGb ? [peer.kind === 'mongod' ? '--wiredTigerCacheSizeGB' : '--cacheSizeGB', cacheGb] : []);
      const figures = {};
      for (const each of inTurn(rowsIn(peer.db))) {
        Object.assign(figures, await measureRow(peer, each));
      }
      return figures;
    },
    rows: titles.map((title) => row(`${label}. ${title} (CPU, µs)`, title, { target: atLeast(WORST_TARGET) })),
    report: (result) => summarize(name, titles, result),
  };
}

export default function workloads({ quick }) {
  const base = quick ? 10_000 : 25_000;
  const inCache = (name, count) =>
    workload(name, count.toLocaleString('en'), (db) => [
      ...eventRows(db, 'small', count),
      ...eventRows(db, 'wide', count),
      ...stateRows(db, count),
    ]);
  const larger = [
    inCache('everyday-tenfold', 10 * base),
    workload('everyday-uncached', 'Beyond the cache', (db) => eventRows(db, 'bulky', 10 * base), SMALL_CACHE_GB),
  ];
  return [inCache('everyday-base', base), ...(quick ? [] : larger)];
}
