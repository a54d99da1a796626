/** The file that the `scripted` runtime plays in place of a model. */
export interface Script {
  /** Turn N plays entry N. Later turns play the last entry again. */
  turns: ScriptAction[][];
}

export type ScriptAction =
  | { kind: 'say'; text: string }
  /** Paths are relative to the repository's root, and stay inside it. */
  | { kind: 'write'; path: string; content: string; base64?: boolean; executable?: boolean }
  | { kind: 'delete'; path: string }
  | { kind: 'run'; command: string }
  | { kind: 'delay'; ms: number }
  /** Adds to the attempt's usage. */
  | {
      kind: 'usage';
      inputTokens?: number;
      cachedInputTokens?: number;
      outputTokens?: number;
      costUsd?: number;
    }
  /** Ends the attempt as failed. With `times`, only that many attempts of the turn fail here. */
  | {
      kind: 'error';
      message: string;
      errorKind: 'transient' | 'usage-limit' | 'auth' | 'billing' | 'context' | 'resume' | 'broken';
      times?: number;
      retryAfterMs?: number;
    };
