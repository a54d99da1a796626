/** Makes a Temporal namespace fit for Pawl. */
import { msToTs } from '@temporalio/common';
import type { NativeConnection } from '@temporalio/worker';
import type { Logger } from 'pino';
import type { SearchAttribute } from '../protocol/workflow.ts';

const RETENTION = msToTs('90 days');
const ATTRIBUTES: SearchAttribute[] = ['PawlLoop', 'PawlState'];
/** `INDEXED_VALUE_TYPE_KEYWORD` in Temporal's API. */
const KEYWORD = 2;

/** The default of one day would drop last night's run from the UI. For Pawl's own server only. */
export async function raiseRetention(
  { workflowService }: NativeConnection,
  namespace: string,
): Promise<void> {
  const { config } = await workflowService.describeNamespace({ namespace });
  if (Number(config?.workflowExecutionRetentionTtl?.seconds) >= Number(RETENTION.seconds)) return;
  await workflowService.updateNamespace({ namespace, config: { workflowExecutionRetentionTtl: RETENTION } });
}

/** Whether the namespace has the attributes now. Runs work without them, where Pawl may not add any. */
export async function addSearchAttributes(
  { operatorService }: NativeConnection,
  namespace: string,
  log: Logger,
) {
  try {
    const { customAttributes } = await operatorService.listSearchAttributes({ namespace });
    const missing = ATTRIBUTES.filter((name) => !(name in customAttributes));
    const searchAttributes = Object.fromEntries(missing.map((name) => [name, KEYWORD]));
    if (missing.length > 0) await operatorService.addSearchAttributes({ namespace, searchAttributes });
    return true;
  } catch (error) {
    log.warn({ err: error }, `could not add the search attributes ${ATTRIBUTES.join(' and ')}`);
    return false;
  }
}
