/** The normal quantile for a two-sided 95% interval. */
const Z = 1.959964;

export interface FailureRate {
  /** Failed runs divided by all runs. */
  estimate: number;
  /** The lower end of Wilson's 95% confidence interval. */
  low: number;
  /** Its upper end. */
  high: number;
}

const rounded = (value: number): number => Number(value.toPrecision(3));

/** Wilson's score interval, which unlike the usual one holds for few failures or none. */
export function failureRate(failed: number, total: number): FailureRate {
  const centre = failed + Z ** 2 / 2;
  const spread = Z * Math.sqrt((failed * (total - failed)) / total + Z ** 2 / 4);
  const bound = (count: number): number => rounded(count / (total + Z ** 2));
  return {
    estimate: rounded(failed / total),
    low: failed === 0 ? 0 : bound(centre - spread),
    high: bound(centre + spread),
  };
}

/**
 * The chance that faulty firmware gives one particular series of so many failures and passes, as a logarithm. Its failure
 * rate is unknown: beforehand it is as likely to be 1 as to be anything from 0 to 1.
 */
export function logChance(failures: number, passes: number): number {
  // This is the beta function B(failures + 1, passes + 1).
  let flaky = -Math.log(failures + passes + 1);
  for (let count = 1; count <= failures; count++) flaky += Math.log(count / (passes + count));
  return Math.log(0.5) + (passes === 0 ? Math.log1p(Math.exp(flaky)) : flaky);
}
