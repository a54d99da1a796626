/** The least that a run's record can be made from. */
export const BARE_PLAN = {
  name: 'loop',
  specPath: '/loop.yaml',
  steps: [],
  gates: [],
  deliver: [],
  stop: { maxTurns: 1 },
};

/** Puts a stored run into a state without living through it. Source may note only a few fields so; a test, any. */
export function setFields(store, id, fields) {
  return store.change(id, (tx) =>
    tx.apply({ kind: 'noted', notes: typeof fields === 'function' ? fields(tx.run) : fields }),
  );
}
