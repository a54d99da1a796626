/** The client's methods for registered loops. */
import type { Run } from '../protocol/api.ts';
import type { Applied, ApplyRequest, Loop } from '../protocol/loops.ts';
import { segment, type Transport } from './transport.ts';

export class LoopsClient {
  constructor(private readonly http: Transport) {}

  list(): Promise<Loop[]> {
    return this.http.get('/api/loops');
  }

  apply(request: ApplyRequest): Promise<Applied> {
    return this.http.post('/api/loops', request);
  }

  pause(name: string, by?: string): Promise<Loop> {
    return this.act(name, 'pause', { by });
  }

  resume(name: string, by?: string): Promise<Loop> {
    return this.act(name, 'resume', { by });
  }

  /** Starts a run now, as its trigger would. Null if the loop polls instead, or the run is queued. */
  trigger(name: string, inputs: Record<string, string | number | boolean> = {}): Promise<Run | null> {
    return this.act(name, 'trigger', { inputs });
  }

  /** Its runs stay, and live ones go on. */
  remove(name: string): Promise<Loop> {
    return this.act(name, 'remove', {});
  }

  private act<T>(name: string, verb: string, body: object): Promise<T> {
    return this.http.post(
      `/api/loops/${segment(name, 'Name a loop. `pawl loops` lists them.')}/${verb}`,
      body,
    );
  }
}
