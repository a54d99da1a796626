/** Pawl's end of the control protocol, in which Claude Code asks on its output and is answered on its input. */
import type { Writable } from 'node:stream';
import type { AttemptRequest, Permission, RuntimeHost } from '../runtime.ts';
import { actionOf } from './actions.ts';
import { type ControlRequest, permissionRequest } from './wire.ts';

const line = (message: object) => `${JSON.stringify(message)}\n`;

export function userMessage(content: string): string {
  return line({ type: 'user', message: { role: 'user', content } });
}

export class Control {
  private input: Writable | undefined;

  constructor(
    private readonly request: AttemptRequest,
    private readonly host: RuntimeHost,
  ) {}

  attach(input: Writable): void {
    this.input = input;
  }

  /** The program waits for an answer without limit, so even a request that is not understood gets one. */
  async answer({ request_id, request }: ControlRequest): Promise<void> {
    const asked = permissionRequest.safeParse(request).data;
    if (!asked)
      return this.respond({ subtype: 'error', request_id, error: 'Pawl does not know this request.' });
    const { allowed, reason } = await this.decide(asked.tool_name, asked.input);
    const response = allowed
      ? { behavior: 'allow', updatedInput: asked.input }
      : { behavior: 'deny', message: reason };
    this.respond({ subtype: 'success', request_id, response });
  }

  /** The program exits when its input ends. */
  close(): void {
    this.input?.end();
  }

  private async decide(tool: string, input: Record<string, unknown>): Promise<Permission> {
    const { agent, cwd, env } = this.request;
    if (agent.permissions === 'full' && !agent.approvals) return { allowed: true, reason: '' };
    return this.host.permit(actionOf(tool, input, cwd, env.HOME));
  }

  private respond(response: object): void {
    if (this.input?.writable) this.input.write(line({ type: 'control_response', response }));
  }
}
