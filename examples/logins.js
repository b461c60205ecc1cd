// Logins that end by themselves, with express-session and connect-mongo.
//
//     node examples/logins.js [mongodb://127.0.0.1:27017] [PORT] [IDLE_SECONDS]
//     curl -c jar -X POST localhost:3000/login/ada && curl -b jar localhost:3000/me
import { randomBytes } from 'node:crypto';
import MongoStore from 'connect-mongo';
import express from 'express';
import session from 'express-session';

const [mongoUrl = 'mongodb://127.0.0.1:27017', port = 3000, idleSeconds = 60] = process.argv.slice(2);

const app = express();
app.use(
  session({
    // connect-mongo makes the TTL index, on {expires: 1}. Each request moves that date.
    store: MongoStore.create({ mongoUrl, dbName: 'examples', collectionName: 'logins' }),
    cookie: { maxAge: idleSeconds * 1000 },
    rolling: true,
    secret: randomBytes(32).toString('hex'),
    resave: false,
    saveUninitialized: false,
  }),
);

app.post('/login/:user', (request, response) => {
  request.session.user = request.params.user; // A real application checks a password first.
  response.json({ user: request.session.user });
});

app.get('/me', (request, response) => {
  const { user } = request.session;
  response.status(user ? 200 : 401).json({ user });
});

app.post('/logout', (request, response, next) => {
  request.session.destroy((error) => (error ? next(error) : response.json({})));
});

const listener = app.listen(Number(port), '127.0.0.1', (error) => {
  if (error) {
    throw error;
  }
  console.log(`http://127.0.0.1:${listener.address().port}`);
});
