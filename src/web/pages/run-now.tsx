/** Run now: asks for the inputs that a loop needs, and says what came of it. */
import { useState } from 'preact/hooks';
import type { Run } from '../../protocol/api.ts';
import type { Loop } from '../../protocol/loops.ts';
import { describeTriggered } from '../../view/loop.ts';
import { useAccess } from '../access.ts';
import { runLink } from '../address.ts';
import type { useAction } from '../hooks.ts';
import { Action } from '../parts/action.tsx';
import { Dialog } from '../parts/dialog.tsx';
import { Icon } from '../parts/icon.tsx';
import { When } from '../parts/pieces.tsx';
import { visible } from '../text.ts';

export interface Triggered {
  run: Run | null;
  at: number;
}

interface RunNowProps {
  loop: Loop;
  action: ReturnType<typeof useAction>;
  onTriggered(triggered: Triggered): void;
}

export function RunNow({ loop: { name, inputs }, action, onTriggered }: RunNowProps) {
  const { client } = useAccess();
  const [asking, setAsking] = useState(false);
  const trigger = async (given: Record<string, string> = {}) =>
    onTriggered({ run: await client.loops.trigger(name, given), at: Date.now() });

  if (!inputs.some(({ required }) => required))
    return <Action label="Run now" icon="play" busy={action.busy} onPress={() => action.perform(trigger)} />;
  return (
    <>
      <button type="button" onClick={() => setAsking(true)}>
        <Icon name="play" /> Run now
      </button>
      {asking && (
        <Dialog
          title={`Run ${name}`}
          confirm="Start the run"
          onClose={() => setAsking(false)}
          onSubmit={(field) =>
            trigger(
              Object.fromEntries(
                inputs.flatMap((input, at) => {
                  const value = field(`input-${at}`);
                  return value === undefined ? [] : [[input.name, value]];
                }),
              ),
            )
          }
        >
          {inputs.map((input, at) => (
            <Input key={input.name} input={input} field={`input-${at}`} />
          ))}
        </Dialog>
      )}
    </>
  );
}

/** `field` is not the input's name, since a field hides the form's property of its name. */
function Input({ input, field }: { input: Loop['inputs'][number]; field: string }) {
  const { name, type, required, description } = input;
  const unset = required ? '' : 'As in the spec';
  return (
    <label for={field}>
      {name}
      {description && <span class="muted hint">{visible(description)}</span>}
      {type === 'boolean' ? (
        <select id={field} name={field} required={required}>
          <option value="">{unset}</option>
          <option>true</option>
          <option>false</option>
        </select>
      ) : (
        <input id={field} name={field} required={required} placeholder={unset} autocomplete="off" />
      )}
    </label>
  );
}

export function Outcome({ loop, triggered: { run, at } }: { loop: Loop; triggered: Triggered }) {
  return (
    <p class="callout live" role="status">
      {run ? (
        <>
          Started <a href={runLink(run.id)}>{run.id}</a>.
        </>
      ) : (
        describeTriggered(loop)
      )}{' '}
      <span class="muted">
        (<When time={at} />)
      </span>
    </p>
  );
}
