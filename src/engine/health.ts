import { setTimeout as sleep } from 'node:timers/promises';
import type { EngineContext } from './context.ts';

/** Under the usual timeout of a probe. */
const PATIENCE_MS = 3000;

/** Whether each thing that the service needs answers now. */
export async function readiness({ store, temporal }: EngineContext) {
  const answers = (question: Promise<unknown>) =>
    Promise.race([
      question.then(
        () => true,
        () => false,
      ),
      sleep(PATIENCE_MS, false),
    ]);
  const { namespace } = temporal.options;
  const [database, cluster] = await Promise.all([
    answers(store.runs.get('')),
    answers(
      temporal.withDeadline(Date.now() + PATIENCE_MS, () =>
        temporal.workflowService.describeNamespace({ namespace }),
      ),
    ),
  ]);
  return { store: database, temporal: cluster };
}
