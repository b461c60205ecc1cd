// Prose in several languages, a text index, and operations with $text.
// The words are those on which the two servers' stop words and versions of Snowball agree.
const WORDS = [
  ...['coffee', 'Coffee', 'cake', 'cakes', 'bake', 'baking', 'BAKED', 'shop', "shop'll", 'shopping', 'run', 'running'],
  ...['the', 'The', 'and', 'of', "don't", 'doing', 'de', 'la', 'und', 'café', 'cafe', 'CAFÉS', 'naïve', "l'eau", 'eau'],
  ...['gato', 'gatos', 'corriendo', 'Mäuse', 'maus', 'сырники', 'Сырник', '日本語', '42', '3.14', 'x_y', 'pre-market'],
];
const SEPARATORS = [' ', ' ', ' ', ' ', ', ', '. ', '\n', '—', '«', '/', '\u00a0'];
const LANGUAGES = ['english', 'none', 'es', 'french', 'German', 'russian'];
const SCORE = { $meta: 'textScore' };

const word = (r) => r.pick(WORDS);
const prose = (r, most = 8) => r.list(1, most, (at) => (at > 0 ? r.pick(SEPARATORS) : '') + word(r)).join('');
const language = (r) => r.maybe(0.2, () => ({ language: r.pick(LANGUAGES) }));
const note = (r) => ({ body: prose(r, 3), ...language(r) });

function document(r, _id) {
  return {
    _id,
    k: r.int(0, 1),
    n: r.int(0, 5),
    ...r.maybe(0.9, () => ({ title: r.pick([prose(r, 2), prose(r, 2), 7, null, { inner: prose(r) }]) })),
    body: prose(r),
    tags: r.list(0, 3, () => (r.chance(0.9) ? word(r) : [word(r)])),
    notes: r.chance(0.7) ? r.list(0, 2, () => note(r)) : note(r),
    ...language(r),
  };
}

export function prepare(r) {
  const paths = r.chance(0.3) ? ['$**'] : r.some(2, 4, ['title', 'body', 'tags', 'notes.body']);
  r.prefixed = r.chance(0.3);
  const index = {
    name: 'text',
    key: {
      ...(r.prefixed && { k: r.pick([1, -1]) }),
      ...Object.fromEntries(paths.map((path) => [path, 'text'])),
      ...r.maybe(0.3, () => ({ n: r.pick([1, -1]) })),
    },
    ...r.maybe(0.5, () => ({ weights: { title: r.int(1, 10), 'notes.body': r.int(1, 3) } })),
    ...r.maybe(0.3, () => ({ default_language: r.pick(LANGUAGES) })),
  };
  r.documents = r.list(15, 25, (position) => document(r, position));
  r.indexes = [index, { key: { n: 1 }, name: 'n' }];
}

function phrase(r) {
  const { body } = r.pick(r.documents);
  const start = r.int(0, body.length - 1);
  return `"${r.chance(0.5) ? body.slice(start, start + r.int(2, 14)) : word(r)}"`;
}

function search(r) {
  const part = () => (r.chance(0.15) ? r.pick(['-', '-', '- ']) : '') + (r.chance(0.15) ? phrase(r) : word(r));
  return {
    [r.use('queryOperators', '$text')]: {
      $search: r.list(1, 4, part).join(r.pick([' ', ' ', ' ', ' ', '-', ','])),
      ...r.maybe(0.2, () => ({ $language: r.pick(LANGUAGES) })),
      ...r.maybe(0.15, () => ({ $caseSensitive: true })),
      ...r.maybe(0.15, () => ({ $diacriticSensitive: true })),
    },
  };
}

function filter(r) {
  const others = r.maybe(0.3, () => r.pick([{ n: { $gte: r.int(0, 4) } }, { tags: { $ne: word(r) } }, { _id: 3 }]));
  return { ...search(r), ...(r.prefixed && { k: r.int(0, 1) }), ...others };
}

const batch = (r) => r.maybe(0.3, () => ({ batchSize: r.int(1, 4) }));
const command = (make) => (r) => ({ command: make(r) });

/** Which of several documents with one score comes first is undefined, so only the scores are returned. */
function best(r) {
  const pipeline = [
    { $match: filter(r) },
    { $sort: { score: SCORE } },
    ...r.list(0, 1, () => ({ $skip: r.int(1, 3) })),
    { $limit: r.int(1, 8) },
    { $project: { _id: 0, score: SCORE } },
  ];
  return { command: { aggregate: 'c', pipeline, cursor: batch(r) }, ordered: true };
}

function sorted(r) {
  const sort = r.pick([{ score: SCORE, _id: 1 }, { n: -1, _id: 1 }, { _id: -1 }]);
  return { command: { find: 'c', filter: filter(r), sort, projection: { k: 1 }, limit: r.int(1, 8) }, ordered: true };
}

const either = (r) => ({ $or: [filter(r), r.pick([{ n: r.int(0, 5) }, { _id: { $lt: 3 } }])] });
const edit = (r) => ({ $set: r.pick([{ body: prose(r) }, { n: 9 }, { language: r.pick(LANGUAGES) }]) });

const SHARES = [
  [command((r) => ({ find: 'c', filter: filter(r), projection: { k: 1, score: SCORE }, ...batch(r) })), 6],
  [command((r) => ({ find: 'c', filter: filter(r), projection: { _id: r.int(0, 1), n: 1 }, ...batch(r) })), 3],
  [command((r) => ({ find: 'c', filter: either(r), projection: { _id: 1 } })), 2],
  [command((r) => ({ count: 'c', query: filter(r) })), 2],
  [command((r) => ({ distinct: 'c', key: r.pick(['k', 'n']), query: filter(r) })), 1],
  [best, 3],
  [sorted, 2],
  [command((r) => ({ update: 'c', updates: [{ q: filter(r), u: edit(r), multi: true }] })), 1],
  [command((r) => ({ findAndModify: 'c', query: filter(r), sort: { score: SCORE, _id: 1 }, update: edit(r) })), 1],
  [command((r) => ({ delete: 'c', deletes: [{ q: filter(r), limit: 0 }] })), 1],
];
const MAKERS = SHARES.flatMap(([make, share]) => Array(share).fill(make));

export const operation = (r) => r.pick(MAKERS)(r);
