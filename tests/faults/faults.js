// The faults. Each strikes, and gives a function that mends it.
import { setTimeout as sleep } from 'node:timers/promises';
import { SKEW_MAX_MS } from './clients.js';

/** Parts of paths, and about how many changes to such names a member makes as it comes back. */
const CHANGES_ON_RETURN = [['/replica/log/0', 2], ['/replica/log/', 12], ['/replica/', 16], ['/', 50]];
const RETURN_MS = 1500;

/** `victim` is a member and `at` its position; `set` and `machines` are the run's. */
export const FAULTS = {
  async kill({ set, victim }) {
    await victim.kill();
    return () => set.revive(victim);
  },

  /** A member that comes back has the most to do to its files, and dies again in the middle of that. */
  async killTwice({ set, machines, victim, at, random }) {
    const [part, changes] = CHANGES_ON_RETURN[Math.floor(CHANGES_ON_RETURN.length * random())];
    const crash = [`EBB_CRASH_PATH=${part}`, `EBB_CRASH_AT=${1 + Math.floor(changes * random())}`];
    const { wrapper } = machines.serverOptions(at);
    await victim.kill();
    return async () => {
      await set.revive(victim, { wrapper: [...wrapper, ...crash] }).catch(() => {}); // kill() checks how it has died.
      await sleep(RETURN_MS);
      await victim.kill();
      await set.revive(victim, { wrapper });
    };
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
