/** The small process that starts git for the worker. See exec.ts. */
import { type ExecRequest, execHere } from './exec.ts';

process.on('message', async ({ id, request }: { id: number; request: ExecRequest }) => {
  const result = await execHere(request);
  if (process.connected) process.send?.({ id, result });
});

// The worker may need git while it shuts down, so only its leaving ends this process.
process.on('SIGINT', () => {}).on('SIGTERM', () => {});
process.on('disconnect', () => process.exit());
