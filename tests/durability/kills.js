// ./dev kills
import { readNumbers } from './command.js';
import { runCrashes } from './crashes.js';
import { Power } from './power.js';

const USAGE = `Usage: ./dev kills [--seed N] [--kills N] [--cuts N]

Kills a busy server --kills times (500). Then cuts its power --cuts times (100) while it takes j:true writes, and as
often that of a replica set of one.`;

const { seed, kills, cuts } = readNumbers({ seed: 1, kills: 500, cuts: 100 }, USAGE);
console.log('kill -9:', await runCrashes({ seed, kills }));
for (const [title, options] of [
  ['Loss of power, j:true:', { writeConcern: { j: true } }],
  ['Loss of power, a set of one:', { isMember: true }],
]) {
  const power = new Power();
  try {
    const totals = await runCrashes({ seed, kills: cuts, power, ...options });
    console.log(title, { ...totals, 'bytes discarded': power.discardedBytes });
  } finally {
    power.close();
  }
}
console.log('No acknowledged write was lost, nothing expired came back, and validate was always clean.');
console.log('Each expired document was archived, rolled up and cascaded exactly once.');
console.log('No transaction was torn, lost or doubled, and every snapshot was a prefix of the commits.');
