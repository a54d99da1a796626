/** Opens the web page, signed in, or the Temporal UI. */
import { spawn } from 'node:child_process';
import { pathToFileURL } from 'node:url';
import { PawlError } from '../../protocol/errors.ts';
import { Home } from '../../protocol/home.ts';
import { issueTicket, TICKET_LIFE_MS } from '../../protocol/tickets.ts';
import { formatDuration } from '../../spec/duration.ts';
import { actor, connect, localService } from '../connection.ts';
import { err, type JsonOption, out, report } from '../terminal.ts';

export async function open(
  ref: string | undefined,
  options: JsonOption & { temporal?: boolean; readOnly?: boolean },
): Promise<void> {
  const service = await localService().up();
  const run = ref === undefined ? undefined : await (await connect()).status(ref);
  const temporalUrl = run ? run.temporalUrl : service.temporalUiUrl;
  if (options.temporal) {
    if (!temporalUrl)
      throw new PawlError(
        'not-found',
        "Pawl does not know where your Temporal server's UI is. Set PAWL_TEMPORAL_UI_URL, then run `pawl down`.",
      );
    return report(options, { url: temporalUrl, temporalUrl }, () => show(temporalUrl, temporalUrl));
  }
  const address = `${service.url}/#/${run ? `runs/${encodeURIComponent(run.id)}` : 'inbox'}`;
  const { link, launcher } = issueTicket(Home.from(process.env), address, {
    control: !options.readOnly,
    by: actor(),
  });
  report(options, { url: link, temporalUrl }, () => {
    show(link, pathToFileURL(launcher).href);
    err.line(`The link signs one browser in, within ${formatDuration(TICKET_LIFE_MS)}.`, 'quiet');
  });
}

/** Without a browser, the printed address is the answer. */
function show(address: string, target: string): void {
  out.line(address);
  const opener = process.env.BROWSER || (process.platform === 'darwin' ? 'open' : 'xdg-open');
  if (out.interactive || process.env.BROWSER)
    spawn(opener, [target], { stdio: 'ignore', detached: true })
      .on('error', () => {})
      .unref();
}
