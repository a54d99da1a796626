/** What stands before a team's Temporal: TLS under a private CA, a client certificate, and an API key. */
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createSecureServer } from 'node:http2';
import { join } from 'node:path';
import { scratchDir } from './project.js';

const UNAUTHENTICATED = {
  'content-type': 'application/grpc',
  'grpc-status': '16',
  'grpc-message': 'Request unauthorized.',
};

export async function startGateway(address, apiKey) {
  const dir = scratchDir();
  const certify = (name, ...more) => {
    const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=${name} -keyout ${name}.key -out ${name}.pem`;
    execFileSync('openssl', [...request.split(' '), ...more], { cwd: dir, stdio: 'pipe' });
  };
  certify('ca');
  const signed =
    '-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1'.split(
      ' ',
    );
  for (const name of ['server', 'client']) certify(name, ...signed);

  const read = (name) => readFileSync(join(dir, name));
  const server = createSecureServer({
    key: read('server.key'),
    cert: read('server.pem'),
    ca: read('ca.pem'),
    requestCert: true,
    rejectUnauthorized: true,
  });
  let upstream;
  server.on('stream', (stream, headers) => {
    stream.on('error', () => {});
    if (headers.authorization !== `Bearer ${apiKey}`)
      return stream.respond(UNAUTHENTICATED, { endStream: true });
    // The server behind it has no authentication of its own.
    const { authorization: _, ...rest } = headers;
    // The server closes a connection once it is five minutes old.
    if (!upstream || upstream.closed || upstream.destroyed)
      upstream = connect(`http://${address}`).on('error', () => {});
    const call = upstream.request({ ...rest, ':scheme': 'http' }).on('error', () => stream.destroy());
    let trailers = {};
    call.on('trailers', (received) => {
      trailers = received;
    });
    call.on('response', (response) => {
      if (stream.destroyed) return;
      if (response['grpc-status']) return stream.respond(response, { endStream: true });
      stream.respond(response, { waitForTrailers: true });
      call.pipe(stream.on('wantTrailers', () => stream.sendTrailers(trailers)));
    });
    stream.on('close', () => call.close(8)).pipe(call);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    address: `127.0.0.1:${server.address().port}`,
    file: (name) => join(dir, name),
    close() {
      upstream?.destroy();
      server.close();
    },
  };
}
