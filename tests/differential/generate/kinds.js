// Hashed and wildcard indexes for the general documents.
import { SCALAR_PATHS, collation, direction } from './values.js';

const PROJECTIONS = [
  { v: 1, items: 1, a: 1, o: 1, _id: 1 },
  { 'v.x': 1, 'items.q': 1, tags: 1, n: 1 },
  { 'v.x': 0, 'items.k': 0, t: 0 },
  { 'v.x.y': 0, _id: 1 },
];

const options = (r) => ({
  ...r.maybe(0.15, () => ({ collation: collation(r) })),
  ...r.maybe(0.1, () => ({ partialFilterExpression: { b: true } })),
});

function hashed(r) {
  const paths = r.some(1, 3, SCALAR_PATHS);
  const chosen = r.pick(paths);
  const key = Object.fromEntries(paths.map((path) => [path, path === chosen ? 'hashed' : direction(r)]));
  return { key, ...(r.chance(0.2) ? { sparse: true } : options(r)) };
}

function wildcard(r) {
  const [before, after] = r.some(2, 2, ['i', 's', 'd']);
  const compound = (path) => ({ [before]: direction(r), [path]: direction(r), ...r.maybe(0.5, () => ({ [after]: 1 })) });
  return r.either(
    () => ({ key: { '$**': direction(r) } }),
    () => ({ key: { '$**': 1 }, wildcardProjection: r.pick(PROJECTIONS) }),
    () => ({ key: { [r.pick(['v.$**', 'v.x.$**', 'items.$**', 'o.$**', 'v.0.$**'])]: direction(r) } }),
    () => ({ key: compound(r.pick(['v.$**', 'items.$**', 'o.$**'])) }),
    () => ({ key: compound('$**'), wildcardProjection: { [before]: 0, [after]: 0 } }),
  );
}

function named(specs) {
  const byKey = new Map(specs.map((spec) => [JSON.stringify(spec.key), spec]));
  return [...byKey.values()].map((spec, position) => ({ ...spec, name: `index${position}` }));
}

export const hashedIndexes = (r) => named(r.list(4, 8, () => hashed(r)));
export const wildcardIndexes = (r) => named(r.list(2, 3, () => ({ ...wildcard(r), ...options(r) })));
