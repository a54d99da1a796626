/** What signing in to the web page gives. */
export interface Grant {
  /** This browser's own. */
  token: string;
  control: boolean;
  /** Who acts, for the run's record. */
  by: string;
}

export const SIGN_IN_PATH = '/sign-in';
export const SIGN_OUT_PATH = '/sign-out';
