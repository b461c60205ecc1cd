// Draws latency and disk through a mass expiry, with gnuplot.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { WORK } from './peer.js';

const LINES = [
  { peer: 'ebb', title: 'Ebb', colour: '#0b7285' },
  { peer: 'mongod', title: 'mongod', colour: '#c2571a' },
];

/** Each side's `timeline` holds [seconds since collMod, p99 in ms, disk in MB]. Returns a line for the report. */
export function plotExpiry(result) {
  const lines = LINES.filter(({ peer }) => result[peer]?.timeline);
  if (lines.length === 0) {
    return undefined;
  }
  const path = join(WORK, 'expiry.svg');
  const data = ({ peer }) => [`$${peer} << END`, ...result[peer].timeline.map((point) => point.join(' ')), 'END'];
  const curve = (column, { peer, title, colour }) =>
    `$${peer} using 1:${column} with lines linewidth 2 linecolor '${colour}' title '${title}'`;
  const plot = (column) => `plot ${lines.map((line) => curve(column, line)).join(', ')}`;
  const script = [
    ...lines.flatMap(data),
    "set terminal svg size 760,480 font 'sans-serif,13' background 'white'",
    `set output '${path}'`,
    "set multiplot layout 2,1 title 'Logins, flat out, through a mass expiry'",
    "set border 3; set tics nomirror; set grid ytics linecolor '#cccccc'; set lmargin 9",
    'set key outside right top; set yrange [0:*]; set autoscale xfix',
    "set arrow from 0, graph 0 to 0, graph 1 nohead dashtype 2 linecolor '#666666'",
    "set ylabel 'p99 of a login (ms)'",
    plot(2),
    "set ylabel 'Data directory (MB)'; set xlabel 'Seconds since collMod'",
    plot(3),
    'unset multiplot',
  ];
  execFileSync('gnuplot', { input: script.join('\n') });
  return `Latency and disk through the expiry: ${path}`;
}
