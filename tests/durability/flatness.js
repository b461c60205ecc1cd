// Whether what a server holds has stayed level.

/** By how much each measure may rise. Memory moves as memtables fill and are flushed. */
const LEEWAY = { megabytes: 8, descriptors: 2, threads: 2 };

function median(numbers) {
  return numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
}

/** Compares the last quarter of the samples with the second. The first is left to the filling of caches. */
export function judgeFlatness(samples) {
  const quarter = (n) => samples.slice(((n - 1) * samples.length) >> 2, (n * samples.length) >> 2);
  const verdicts = Object.entries(LEEWAY).map(([name, leeway]) => {
    const [early, late] = [2, 4].map((n) => median(quarter(n).map((sample) => sample[name])));
    return [name, { 'second quarter': early, 'last quarter': late, flat: late <= early + leeway }];
  });
  return Object.fromEntries(verdicts);
}
