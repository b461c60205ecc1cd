// Measures the server's CPU for rows of work (work.js), and sums up their ratios.
import { setTimeout as sleep } from 'node:timers/promises';
import { progress } from '../samples.js';
import { digest } from './work.js';

const MEAN_TARGET = 3;
const QUIET_MS = 50;

/** Waits until the server uses under a tenth of a core, and is not waiting for the disk either. */
export async function quiet(peer) {
  for (let used = 1; used > QUIET_MS / 10_000 || peer.isBusy(); ) {
    const before = peer.fineCpuSeconds();
    await sleep(QUIET_MS);
    used = peer.fineCpuSeconds() - before;
  }
}

export async function measureRow(peer, { title, prepare, run, times = 1, unitsEach = 1, writes }) {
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

export function summarize(name, titles, { ebb, ...rest }, worstTarget) {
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
    `The worst is ${judged(worst, worstTarget)}, for "${titles[ratios.indexOf(worst)]}".`
  );
}
