// Everyday work on a log of visits: loading it, looking things up, reports, and changes to many documents.
import { digest, load, randomFrom, repeat } from './work.js';

const FIRST_MS = Date.UTC(2090, 0, 1); // So that nothing expires during a run.
const MS_APART = 250;
const VISITS_PER_MEMBER = 40;
const OUTCOMES = ['served', 'cached', 'moved', 'denied', 'failed'];
const WORDS = 'basket review coupon parcel refund search banner wallet outlet season colour filter'.split(' ');
/** A report is repeated until it has read this many documents. */
const READ_MIN = 100_000;

/** What the documents look like. `textBytes` is added to the 190 or so that all of them have. */
export const SHAPES = {
  small: { title: 'Small, numbered', idOf: (i) => i, memberOf: (n) => n, textBytes: 0 },
  wide: { title: '500 B, random ids', idOf: digest, memberOf: (n) => digest(-n).slice(0, 12), textBytes: 260 },
  bulky: { title: '1.4 KB, random ids', idOf: digest, memberOf: (n) => digest(-n).slice(0, 12), textBytes: 1150 },
};

function visitMaker(shape, members) {
  const random = randomFrom(1);
  let prose = '';
  while (prose.length < 2 ** 20) {
    prose += `${WORDS[random(WORDS.length)]} ${random(10_000)} `;
  }
  return (i) => ({
    _id: shape.idOf(i),
    time: new Date(FIRST_MS + i * MS_APART),
    member: shape.memberOf(random(members)),
    ...(shape.textBytes > 0 && { text: prose.substr(random(prose.length - shape.textBytes), shape.textBytes) }),
    outcome: OUTCOMES[random(OUTCOMES.length)],
    url: `/shop/${WORDS[random(WORDS.length)]}/${random(3000)}`,
    topics: [0, 4, 8].map((first) => WORDS[first + random(4)]),
    device: { width: 320 + 16 * random(100), touch: random(2) === 0 },
    bytes: random(1e6),
  });
}

function lookUps(visits, shape, count) {
  const random = randomFrom(2);
  const member = () => ({ member: shape.memberOf(random(count / VISITS_PER_MEMBER)) });
  const hundredIds = () => ({ _id: { $in: Array.from({ length: 100 }, () => shape.idOf(random(count))) } });
  const since = () => ({ time: { $gte: new Date(FIRST_MS + random(count) * MS_APART) } });
  const times = { projection: { _id: 0, time: 1 } };
  return [
    repeat("a member's latest 20", 400, () => visits.find(member(), { sort: { time: -1 }, limit: 20 }).toArray()),
    repeat("count a member's", 400, () => visits.countDocuments(member())),
    repeat("a member's times, covered", 400, () => visits.find(member(), times).toArray()),
    repeat('a page of 50, by date', 200, () => visits.find(since(), { sort: { time: 1 }, limit: 50 }).toArray()),
    repeat('100 by their ids', 100, async () => (await visits.find(hundredIds(), { raw: true }).toArray()).length),
    repeat('distinct, indexed', 200, async () => (await visits.distinct('outcome')).sort()),
    repeat('distinct, in arrays', 50, async () => (await visits.distinct('topics')).sort()),
    repeat('a sample of 10', 200, async () => (await visits.aggregate([{ $sample: { size: 10 } }]).toArray()).length),
  ];
}

function reports(visits, members, count) {
  const report = (title, ask) => ({ ...repeat(title, Math.ceil(READ_MIN / count), ask), unitsEach: count / 1000 });
  const pipeline = (title, ...stages) => report(title, () => visits.aggregate(stages).toArray());
  const groupBy = (_id, value) => [{ $group: { _id, value } }, { $sort: { value: -1, _id: 1 } }, { $limit: 50 }];
  const firstTenth = { $match: { time: { $lt: new Date(FIRST_MS + (count / 10) * MS_APART) } } };
  const join = { $lookup: { from: members.collectionName, localField: 'member', foreignField: '_id', as: 'who' } };
  const rare = { bytes: { $lt: 2000 }, 'device.touch': true };
  return [
    report('count all', () => visits.countDocuments()),
    report('count by an index', () => visits.countDocuments({ outcome: { $in: OUTCOMES.slice(1) } })),
    report('count by an element', () => visits.countDocuments({ topics: 'coupon' })),
    report('a deep page', () => visits.find({}, { sort: { time: 1 }, skip: count / 2, limit: 20 }).toArray()),
    report('filter, no index', () => visits.find(rare, { projection: { url: 1 }, sort: { bytes: 1, url: 1 } }).toArray()),
    report('regex, no index', () => visits.countDocuments({ url: /(?:coupon|refund)\/\d*7$/ })),
    report('distinct, no index', async () => (await visits.distinct('device.width')).sort()),
    report('the largest 10', () => visits.find({}, { sort: { bytes: -1, time: 1 }, limit: 10 }).toArray()),
    report('export a fifth', async () => (await visits.find({}, { raw: true, limit: count / 5 }).toArray()).length),
    pipeline('sort all', { $project: { bytes: 1, _id: 0 } }, { $sort: { bytes: 1 } }, { $skip: count - 5 }),
    pipeline('$group, 100 groups', ...groupBy('$device.width', { $avg: '$bytes' })),
    pipeline('$group by the hour', ...groupBy({ $dateTrunc: { date: '$time', unit: 'hour' } }, { $max: '$bytes' })),
    pipeline('$group a fifth, by an index', { $match: { outcome: 'denied' } }, ...groupBy('$url', { $sum: '$bytes' })),
    pipeline('$group a tenth, by date', firstTenth, ...groupBy('$outcome', { $sum: '$bytes' })),
    pipeline("each member's latest", { $sort: { member: 1, time: -1 } }, ...groupBy('$member', { $first: '$bytes' })),
    pipeline('$unwind and count', { $unwind: '$topics' }, ...groupBy('$topics', { $sum: 1 })),
    pipeline('$lookup for a tenth', firstTenth, join, { $unwind: '$who' }, ...groupBy('$who.tier', { $sum: 1 })),
  ];
}

/** The rows (work.js), in the order in which they must run. Those on the whole collection give their cost for 1,000 documents. */
export function eventRows(db, shapeName, count) {
  const shape = SHAPES[shapeName];
  const [visits, members] = ['visits', 'members'].map((name) => db?.collection(`${name}_${shapeName}`) ?? {});
  const change = (title, run) => ({ title, run, writes: true, unitsEach: count / 1000 });
  const old = { time: { $lt: new Date(FIRST_MS + (count / 5) * MS_APART) } };
  const rows = [
    {
      ...change('load, two indexes', () => load(visits, count, visitMaker(shape, count / VISITS_PER_MEMBER))),
      async prepare() {
        await visits.createIndex({ time: 1 }, { expireAfterSeconds: 86_400 });
        await visits.createIndex({ member: 1, time: -1 });
        await load(members, count / VISITS_PER_MEMBER, (n) => ({ _id: shape.memberOf(n), tier: n % 4 }));
      },
    },
    change('build an index', () => visits.createIndex({ outcome: 1 })),
    change('build one on arrays', () => visits.createIndex({ topics: 1 })),
    ...lookUps(visits, shape, count),
    ...reports(visits, members, count),
    ...[
      change('update a fifth', () => visits.updateMany({ outcome: 'moved' }, { $inc: { bytes: 1 } })),
      change('delete the oldest fifth', () => visits.deleteMany(old)),
      repeat('the oldest, after that', 400, () => visits.findOne({}, { sort: { time: 1 } })),
    ].map((row) => ({ ...row, late: true })),
  ];
  return rows.map((row) => ({ ...row, title: `${shape.title}: ${row.title}` }));
}
