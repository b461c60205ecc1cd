// A TTL index from start to finish, in about seven seconds. It replaces the collection "logins".
//
//     mongosh mongodb://127.0.0.1:27017/demo examples/walkthrough.mongosh.js

const start = Date.now();
const dated = (seconds) => new Date(start + seconds * 1000);
const users = () => db.logins.distinct('_id').join(', ');
const elapsed = () => `${((Date.now() - start) / 1000).toFixed(3)} s`;

print('Four logins: now, in an hour, [two minutes ago, in an hour], and a string.');
db.logins.drop();
db.logins.insertMany([
  { _id: 'ada', at: dated(0) },
  { _id: 'bob', at: dated(3600) },
  { _id: 'cyd', at: [dated(-120), dated(3600)] },
  { _id: 'dee', at: 'never' },
]);
printjson(db.logins.find().toArray());

print('\n> db.logins.createIndex({ at: 1 }, { expireAfterSeconds: 5 })');
db.logins.createIndex({ at: 1 }, { expireAfterSeconds: 5 });
print(`${elapsed()}  ${users()}    (in an array the earliest date counts, so cyd is gone)`);

sleep(Math.max(0, start + 4800 - Date.now()));
while (db.logins.findOne({ _id: 'ada' })) {
  // Ask without a pause, to see the very moment.
}
print(`${elapsed()}  ${users()}         (ada was due at 5.000 s)`);

print('\n> db.runCommand({ collMod: "logins", index: { keyPattern: { at: 1 }, expireAfterSeconds: 3600 } })');
printjson(db.runCommand({ collMod: 'logins', index: { keyPattern: { at: 1 }, expireAfterSeconds: 3600 } }));

print('\n> db.logins.getIndexes()');
printjson(db.logins.getIndexes());
print(`\nA longer lifetime brings nobody back: ${users()}`);
