// The server's CPU for everyday work of many kinds: at a base size, at ten times that, and with more data than cache.
import { eventRows } from '../everyday/events.js';
import { measureRow, summarize } from '../everyday/measure.js';
import { stateRows } from '../everyday/state.js';
import { atLeast, row } from '../table.js';

const WORST_TARGET = 1.2;
const SMALL_CACHE_GB = '0.25'; // The least that mongod takes.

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
    report: (result) => summarize(name, titles, result, WORST_TARGET),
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
