/** The client's methods for what needs a person. */
import type { Inbox, InboxEntry } from '../protocol/inbox.ts';
import type { Transport } from './transport.ts';

export class InboxClient {
  constructor(private readonly http: Transport) {}

  /** `since`, in ISO 8601, takes the place of the last look. */
  read(query: { since?: string } = {}): Promise<Inbox> {
    return this.http.get('/api/inbox', query);
  }

  /** As {@link read}, for showing to a person: the next one's news begin now. */
  look(): Promise<Inbox> {
    return this.http.post('/api/inbox/look', {});
  }

  dismiss(ids: string[]): Promise<InboxEntry[]> {
    return this.http.post('/api/inbox/dismiss', { ids });
  }
}
