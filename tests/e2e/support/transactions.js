// Transactions that a test steps through by hand.
import { randomUUID } from 'node:crypto';
import { Long, UUID } from 'mongodb';

const errorLabels = ['TransientTransactionError'];
export const CONFLICT = { code: 112, errorLabels };
export const GONE = { code: 251, errorLabels };

/** A session in a transaction, which ends with the test `t`. */
export function begin(t, client) {
  const session = client.startSession();
  t.after(() => session.endSession());
  session.startTransaction();
  return session;
}

/** A function that sends a command in a numbered transaction of one session, through any server's direct client. */
export function sendIn(database = 'test') {
  const id = new UUID(randomUUID());
  return async (server, number, command) => {
    const session = server.client.startSession();
    session.serverSession.id = { id };
    session.serverSession.txnNumber = number; // The driver puts its own on a commit or an abort.
    const db = server.db(command.commitTransaction || command.abortTransaction ? 'admin' : database);
    try {
      return await db.command({ ...command, txnNumber: Long.fromNumber(number), autocommit: false }, { session });
    } finally {
      session.serverSession.isDirty = true; // So that the client does not use the id again.
      await session.endSession();
    }
  };
}
