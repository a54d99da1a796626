/** What signing in to the web page gives. */
export interface Grant {
  token: string;
  control: boolean;
  /** Who acts, for the run's record. */
  by: string;
}

export const SIGN_IN_PATH = '/sign-in';
