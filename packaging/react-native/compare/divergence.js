// How far two runs' logits are apart.

/**
 * @typedef {object} Divergence
 * @property {number} tokens
 * @property {number} mean The Kullback-Leibler divergence of a token's probabilities, in nats.
 * @property {number} worst
 * @property {number} sameBest For how many tokens both runs rank the same one first.
 */

/**
 * @param {Float32Array} logits
 * @returns {{best: number, logs: Float64Array}} The likeliest token, and the logarithm of each one's probability.
 */
function normalise(logits) {
  const best = logits.reduce((found, logit, token) => (logit > logits[found] ? token : found), 0);
  const total = logits[best] + Math.log(logits.reduce((sum, logit) => sum + Math.exp(logit - logits[best]), 0));
  return { best, logs: Float64Array.from(logits).map((logit) => logit - total) };
}

/**
 * @param {Float32Array} reference A row for each token.
 * @param {Float32Array} other
 * @param {number} tokens
 * @returns {Divergence}
 */
function divergence(reference, other, tokens) {
  const width = reference.length / tokens;
  const result = { tokens, mean: 0, worst: 0, sameBest: 0 };
  for (let start = 0; start < reference.length; start += width) {
    const [expected, found] = [reference, other].map((logits) => normalise(logits.subarray(start, start + width)));
    // Some models forbid a token with a logit of minus infinity.
    const ofRow = expected.logs.reduce((sum, log, token) => (log === -Infinity ? sum : sum + Math.exp(log) * (log - found.logs[token])), 0);
    result.mean += ofRow / tokens;
    result.worst = Math.max(result.worst, ofRow);
    result.sameBest += Number(expected.best === found.best);
  }
  return result;
}

module.exports = { divergence };
