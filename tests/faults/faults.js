// The faults. Each strikes, and gives a function that mends it.
import { SKEW_MAX_MS } from './clients.js';

/** `victim` is a member and `at` its position; `set` and `machines` are the run's. */
export const FAULTS = {
  async kill({ set, victim }) {
    await victim.kill();
    return () => set.revive(victim);
  },

  async stop({ set, victim }) {
    await victim.stop();
    return () => set.revive(victim);
  },

  /** fsyncLock. A member that an earlier fault has left behind may be opening a copy, which ends the lock. */
  async lock({ victim }) {
    const lock = victim.admin({ fsync: 1, lock: true, fsyncLockAcquisitionTimeoutMillis: 2000 });
    await lock.catch(() => {});
    return () => victim.admin({ fsyncUnlock: 1 }).catch(() => {});
  },

  /** The priorities stay as they are set. The change fails if it would leave the primary with 0, or there is none. */
  async rank({ set, at, random }) {
    const priority = Math.floor(3 * random());
    await set.reconfigure(({ members }) => (members[at].priority = priority)).catch(() => {});
    return () => {};
  },

  async killAll({ set }) {
    await Promise.all(set.members.map((server) => server.kill()));
    return () => Promise.all(set.members.map((server) => set.revive(server)));
  },

  /** Losing one disk is within the guarantees only while the other members are whole. */
  async loseDisk({ set, victim }) {
    await set.awaitHealth();
    await victim.kill();
    return async () => {
      await set.revive(victim, { empty: true });
      await set.awaitHealth();
    };
  },

  pause({ victim }) {
    process.kill(victim.pid, 'SIGSTOP');
    return () => process.kill(victim.pid, 'SIGCONT');
  },

  async stepDown({ victim }) {
    await victim.admin({ replSetStepDown: 1, secondaryCatchUpPeriodSecs: 1 }).catch(() => {}); // It may be no primary.
    return () => {};
  },

  /** The clock stays as it is set, through the faults that follow. */
  skew({ machines, at, random }) {
    machines.skew(at, Math.round((2 * random() - 1) * SKEW_MAX_MS));
    return () => {};
  },

  isolate({ set, machines, at }) {
    const others = [...set.members.keys()].filter((other) => other !== at);
    return mendAll(others.flatMap((other) => [machines.cut(at, other), machines.cut(other, at)]));
  },

  cutOneLink({ set, machines, at }) {
    return machines.cut(at, (at + 1) % set.members.length);
  },
};

export const PARTITIONS = ['isolate', 'cutOneLink'];
/** These need every member up, so no other fault overlaps them. */
export const SOLITARY = ['killAll', 'loseDisk', 'rank'];
/** As often as each is drawn. */
export const MIX = ['kill', 'pause', 'skew', 'isolate', ...Object.keys(FAULTS), 'kill', 'pause', 'isolate'];

function mendAll(menders) {
  return () => menders.forEach((mend) => mend());
}
