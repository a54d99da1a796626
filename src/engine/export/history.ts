/** A run's Temporal history, in the JSON that Temporal's own tools read. */
import { isUtf8 } from 'node:buffer';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import type { Bundle } from '../../protocol/bundle.ts';
import { messageOf } from '../../protocol/errors.ts';
import type { EngineContext } from '../context.ts';
import type { Room } from './room.ts';

/** One entry for each continue-as-new, newest first. */
export async function* historiesOf({ temporal }: EngineContext, runId: string, room: Room) {
  // Payloads are base64, in which no mask would find a secret.
  const maskPayload = (key: string, value: unknown) => {
    const bytes = key === 'data' && typeof value === 'string' && Buffer.from(value, 'base64');
    return bytes && isUtf8(bytes) ? Buffer.from(room.mask(bytes.toString())).toString('base64') : value;
  };
  try {
    let executionId: string | null | undefined = (await temporal.workflow.getHandle(runId).describe()).runId;
    while (executionId) {
      const history = await temporal.workflow.getHandle(runId, executionId).fetchHistory();
      const { events } = JSON.parse(historyToJSON(history), maskPayload);
      yield { executionId, events } as Bundle['history'][number];
      executionId = history.events?.[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId;
    }
  } catch (error) {
    room.omitted.push(`Temporal's history: ${room.mask(messageOf(error)).slice(0, 300)}`);
  }
}
