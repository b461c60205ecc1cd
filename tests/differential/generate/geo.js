// Locations, geo indexes, and operations on them. Coordinates are random fractions, since whether two shapes that only
// touch intersect is undefined, and so is the order of documents at one distance.
const STRICT = { type: 'name', properties: { name: 'urn:x-mongodb:crs:strictwinding:EPSG:4326' } };
const METERS_A_DEGREE = 111_000;
const RADIANS_A_DEGREE = Math.PI / 180;

/** Where a round's shapes lie: also across the 180th meridian, by a pole, and on a corner of S2's cube. */
const SCENES = [
  { x: 13, y: 52, size: 0.01 },
  { x: 0, y: 0, size: 5 },
  { x: 180, y: -17, size: 2 },
  { x: 45, y: 35.26, size: 20 },
  { x: -70, y: 85, size: 3 },
  { x: -122, y: 37, size: 0.0005 },
];

const between = (r, least, most) => least + r.fraction() * (most - least);
const wrapped = (x) => (x > 180 ? x - 360 : x);
const pair = (r, { x, y, size } = r.scene) => [wrapped(x + between(r, -size, size)), y + between(r, -size, size)];
const point = (r) => ({ type: 'Point', coordinates: pair(r) });
const reach = (r) => between(r, 0, 1.5 * r.scene.size);

/** Anticlockwise. No vertex is nearer the center than half the radius, which leaves room for a hole. */
function ring(r, [x, y], radius) {
  const count = r.int(5, 9);
  const vertices = r.list(count, count, (i) => {
    const [angle, length] = [(2 * Math.PI * i) / count, between(r, radius / 2, radius)];
    return [wrapped(wrapped(x + 360 + length * Math.cos(angle))), y + length * Math.sin(angle)];
  });
  return [...vertices, vertices[0]];
}

function rings(r, scale) {
  const [center, radius] = [pair(r, { ...r.scene, size: r.scene.size / 2 }), between(r, 0.2, scale) * r.scene.size];
  const outer = ring(r, center, radius);
  return [r.chance(0.5) ? outer : outer.reverse(), ...(r.chance(0.3) ? [ring(r, center, radius / 6)] : [])];
}

const line = (r) => r.list(2, 4, () => pair(r));
const area = (r, scale) =>
  r.chance(0.7)
    ? { type: 'Polygon', coordinates: rings(r, scale) }
    : { type: 'MultiPolygon', coordinates: r.list(1, 3, () => rings(r, scale)) };

function geometry(r, nested = false) {
  return r.either(
    () => point(r),
    () => area(r, 0.4),
    () => area(r, 0.4),
    () => ({ type: 'LineString', coordinates: line(r) }),
    () => ({ type: 'MultiPoint', coordinates: line(r) }),
    () => ({ type: 'MultiLineString', coordinates: r.list(1, 2, () => line(r)) }),
    () => (nested ? point(r) : { type: 'GeometryCollection', geometries: r.list(1, 3, () => geometry(r, true)) }),
  );
}

const legacy = (r) => (([x, y]) => (r.chance(0.8) ? [x, y] : { x, y }))(pair(r));

/** `at` holds one point, `area` any shape, `stops.at` several points, and `flat` one legacy pair or several. */
function document(r, _id) {
  return {
    _id,
    k: r.int(0, 2),
    tags: r.some(0, 2, ['a', 'b', 'c']),
    ...r.maybe(0.9, () => ({ at: r.chance(0.8) ? point(r) : legacy(r) })),
    ...r.maybe(0.9, () => ({ area: r.chance(0.95) ? geometry(r) : null })),
    ...r.maybe(0.9, () => ({ stops: r.list(0, 3, () => ({ at: point(r), k: r.int(0, 2) })) })),
    ...r.maybe(0.9, () => ({ flat: r.chance(r.flatLists) ? r.list(0, 3, () => legacy(r)) : legacy(r) })),
  };
}

function indexes(r) {
  const other = () => ({ [r.pick(['k', 'tags'])]: r.pick([1, -1]) });
  const sphere = (path) => ({
    key: { ...r.maybe(0.2, other), [path]: '2dsphere', ...r.maybe(0.3, () => ({ _id: 1 })) },
    ...r.maybe(0.15, () => ({ partialFilterExpression: { k: { $gte: 1 } } })),
    name: path,
  });
  const flat = { key: { flat: '2d', ...r.maybe(0.3, () => ({ k: 1 })) }, name: 'flat' };
  return [
    ...['at', 'area', 'stops.at'].map(sphere),
    { ...flat, ...r.maybe(0.3, () => ({ bits: r.int(20, 32), min: -500, max: 300 })) },
    ...(r.chance(0.3) ? [{ key: { k: 1 }, name: 'k' }] : []),
  ];
}

const use = (r, name) => r.use('queryOperators', name);
const anyPath = (r) => r.pick(['at', 'area', 'area', 'stops.at', 'flat']);

function region(r) {
  const within = (shape) => ({ [use(r, r.chance(0.9) ? '$geoWithin' : '$within')]: shape });
  const intersects = ($geometry) => ({ [use(r, '$geoIntersects')]: { $geometry } });
  const oriented = () => ({ type: 'Polygon', coordinates: rings(r, 0.8).slice(0, 1), crs: STRICT });
  return r.either(
    () => within({ $geometry: area(r, 0.8) }),
    () => within({ $centerSphere: [pair(r), r.chance(0.9) ? reach(r) * RADIANS_A_DEGREE : between(r, 1, 4)] }),
    () => r.either(() => within({ $geometry: oriented() }), () => intersects(oriented())),
    () => intersects(geometry(r)),
    () => intersects(geometry(r)),
    () => within(r.pick([{ $box: [pair(r), pair(r)] }, { $center: [pair(r), reach(r)] }])),
    () => within({ $polygon: r.list(3, 6, () => pair(r)) }),
  );
}

const plain = (r) => r.pick([{}, {}, { k: r.int(1, 2) }, { k: { $gte: 1 } }, { k: { $lt: 2 } }, { k: { $in: [0, 2] } }, { tags: 'a' }]);

function filter(r) {
  const one = () => ({ [anyPath(r)]: region(r) });
  return r.either(
    one,
    () => ({ ...one(), ...plain(r) }),
    () => ({ ...one(), ...plain(r) }),
    () => ({ [r.pick(['$and', '$or', '$or', '$nor'])]: [one(), r.chance(0.7) ? one() : { k: 1 }] }),
    () => ({ [anyPath(r)]: { $not: region(r) } }),
    () => ({ stops: { $elemMatch: { at: region(r), k: r.int(0, 2) } } }),
  );
}

/** `unit` is the size of a degree. */
const limits = (r, unit, [least, most]) => ({
  ...r.maybe(0.3, () => ({ [least]: (reach(r) * unit) / 3 })),
  ...r.maybe(0.5, () => ({ [most]: reach(r) * unit })),
});

/** By a 2d index, mongod's search on the sphere may stop at the 180th meridian. */
const onSphere = (r, path) => path !== 'flat' || r.scene.x !== 180;

function near(r, path) {
  const bounds = (unit) => limits(r, unit, [use(r, '$minDistance'), use(r, '$maxDistance')]);
  const spare = r.maybe(0.2, () => ({ [use(r, '$uniqueDocs')]: true }));
  if (onSphere(r, path) && r.chance(0.3)) {
    return { [use(r, '$nearSphere')]: pair(r), ...bounds(RADIANS_A_DEGREE), ...spare };
  }
  const name = use(r, r.chance(0.8) ? '$near' : '$geoNear');
  return path === 'flat' ? { [name]: pair(r), ...bounds(1) } : { [name]: { $geometry: point(r), ...bounds(METERS_A_DEGREE) } };
}

const batch = (r) => r.maybe(0.5, () => ({ batchSize: r.int(1, 4) }));
const window = (r) => ({ ...r.maybe(0.2, () => ({ skip: r.int(1, 3) })), ...r.maybe(0.5, () => ({ limit: r.int(1, 9) })) });
const nearFilter = (r, path) => ({ [path]: near(r, path), ...plain(r) });
const pointPath = (r) => r.pick(['at', 'stops.at', 'flat']);

/** Polygons that hold the center are all at distance 0, so those are sorted. */
function findNear(r) {
  const path = anyPath(r);
  const sort = path === 'area' || r.chance(0.1) ? { sort: { _id: 1 } } : {};
  return {
    command: { find: 'c', filter: nearFilter(r, path), projection: { k: 1 }, ...sort, ...window(r), ...batch(r) },
    ordered: true,
  };
}

/** Stages that a planner likes to move forward. */
const paging = (r) => r.list(0, 2, () => r.pick([{ $skip: r.int(1, 5) }, { $match: plain(r) }, { $sort: { _id: -1 } }]));

/** The distance to an edge differs in its last digits between versions of S2. */
function geoNear(r) {
  const key = anyPath(r);
  const [center, unit] = r.pick([
    ...(onSphere(r, key) ? [[{ near: pair(r), spherical: true }, RADIANS_A_DEGREE]] : []),
    key === 'flat' ? [{ near: pair(r) }, 1] : [{ near: point(r) }, METERS_A_DEGREE],
  ]);
  const spec = {
    ...center,
    key,
    distanceField: 'far.d',
    query: plain(r),
    ...limits(r, unit, ['minDistance', 'maxDistance']),
    ...r.maybe(0.3, () => ({ includeLocs: 'far.to' })),
    ...r.maybe(0.3, () => ({ distanceMultiplier: 0.5 })),
  };
  const rest =
    key === 'area'
      ? [{ $project: { d: { $round: [{ $divide: ['$far.d', unit * r.scene.size] }, 2] } } }]
      : [...paging(r), { $limit: r.int(1, 30) }, { $project: { far: 1, plain: { [r.use('expressions', '$meta')]: 'geoNearDistance' } } }];
  const pipeline = [{ [r.use('stages', '$geoNear')]: spec }, ...rest];
  return { command: { aggregate: 'c', pipeline, cursor: batch(r) }, ordered: key !== 'area' };
}

const eitherFilter = (r) => (r.chance(0.7) ? filter(r) : nearFilter(r, anyPath(r)));
const moves = (r) => ({ $set: r.pick([{ at: point(r) }, { area: geometry(r) }, { flat: pair(r) }, { k: 1 }]) });
const command = (make) => (r) => ({ command: make(r) });

const SHARES = [
  [command((r) => ({ find: 'c', filter: filter(r), projection: { k: 1 }, ...batch(r) })), 8],
  [command((r) => ({ count: 'c', query: eitherFilter(r) })), 3],
  [command((r) => ({ distinct: 'c', key: r.pick(['k', 'tags']), query: eitherFilter(r) })), 1],
  [command((r) => ({ aggregate: 'c', pipeline: [{ $match: filter(r) }, { $sortByCount: '$k' }], cursor: {} })), 1],
  [findNear, 6],
  [geoNear, 4],
  [command((r) => ({ update: 'c', updates: [{ q: eitherFilter(r), u: moves(r), multi: true }] })), 1],
  [command((r) => ({ findAndModify: 'c', query: nearFilter(r, pointPath(r)), update: moves(r) })), 1],
  [command((r) => ({ delete: 'c', deletes: [{ q: eitherFilter(r), limit: 0 }] })), 1],
];
const MAKERS = SHARES.flatMap(([make, share]) => Array(share).fill(make));

/** Sets r.documents and r.indexes for a round. There are enough for a search outwards to divide its cells. */
export function prepare(r) {
  r.scene = r.deal(SCENES);
  r.flatLists = r.pick([0, 0.3]);
  r.documents = r.list(40, 50, (position) => document(r, position));
  r.indexes = indexes(r);
}

export const operation = (r) => r.pick(MAKERS)(r);
