// The first steps of the walk-through, for 00-walkthrough.test.js, which calls these in mongosh.
/* exported watchExact, watchPeriodic */

const remaining = () => db.logins.distinct('_id');

function insertLogins() {
  db.logins.drop();
  const now = Date.now();
  const dated = (seconds) => new Date(now + seconds * 1000);
  db.logins.insertMany([
    { _id: 1, at: dated(0) },
    { _id: 2, at: dated(3600) },
    { _id: 3, at: [dated(-120), dated(3600)] },
    { _id: 4, at: 'never' },
  ]);
  db.logins.createIndex({ at: 1 }, { expireAfterSeconds: 5 });
  return now;
}

// The server shares this clock, so it ran each read between the moments that the read was sent and answered.
function watchExact() {
  let inserted, atOnce;
  do {
    inserted = insertLogins();
    atOnce = remaining();
  } while (Date.now() - inserted >= 5000); // A stall that long says nothing of the server.
  let lastSightingSentMs = null;
  for (;;) {
    const sentMs = Date.now() - inserted;
    if (!db.logins.findOne({ _id: 1 })) {
      return { atOnce, lastSightingSentMs, firstMissAnsweredMs: Date.now() - inserted, later: remaining() };
    }
    lastSightingSentMs = sentMs;
    if (sentMs < 4800) {
      sleep(100);
    }
  }
}

function watchPeriodic() {
  insertLogins();
  const atOnce = db.logins.countDocuments();
  sleep(65000);
  return { atOnce, later: remaining() };
}
