// The command line.

const { parseArgs } = require('node:util');

const USAGE = `usage: npx rggml compare --model FILE [OPTION...]

In an app's folder, runs a model on the C ggml of its llama.rn or whisper.rn, and on rggml.

  --model FILE              a GGUF file, or a whisper.cpp .bin file
  --host                    run on this computer, and not on the phone that adb sees
  --serial SERIAL           which phone, if there are several [ANDROID_SERIAL]
  --ndk FOLDER              the NDK [the app's]
  --runs N                  timed runs on each library [5]
  --pause SECONDS           cooling before each timed run [20 on a phone, 0 with --host]
  --threads N               [as the package chooses]
  --flash-attention on|off  [on for llama.rn, off for whisper.rn]
  --prompt-tokens N         the length of the prompt [256]
  --frames N                whisper's window, in fiftieths of a second [all 1500]
  --tokens N                how many tokens are generated [32]
  --json                    print JSON, with every run's figures`;

class UsageError extends Error {}

/**
 * @typedef {object} Options
 * @property {string} model
 * @property {boolean} host
 * @property {boolean} json
 * @property {number} runs
 * @property {number} pause
 * @property {number} promptTokens
 * @property {number} tokens
 * @property {number} [frames]
 * @property {number} [threads]
 * @property {boolean} [flashAttention]
 * @property {string} [serial]
 * @property {string} [ndk]
 */

/**
 * @param {string[]} args
 * @returns {Options}
 */
function parseOptions(args) {
  const text = /** @type {const} */ ({ type: 'string' });
  const flag = /** @type {const} */ ({ type: 'boolean' });
  const options = {
    model: text, host: flag, serial: text, ndk: text, runs: text, pause: text, threads: text, 'flash-attention': text,
    'prompt-tokens': text, frames: text, tokens: text, json: flag,
  };
  let values;
  try {
    ({ values } = parseArgs({ args, options }));
  } catch (error) {
    throw new UsageError(/** @type {Error} */ (error).message);
  }
  const { model, host = false, json = false, serial, ndk, 'flash-attention': flashAttention } = values;
  if (!model) {
    throw new UsageError('--model is missing.');
  }
  if (host && (serial ?? ndk)) {
    throw new UsageError('--serial and --ndk are for a phone, and do not go with --host.');
  }
  if (![undefined, 'on', 'off'].includes(flashAttention)) {
    throw new UsageError(`--flash-attention is on or off, not "${flashAttention}".`);
  }

  /** @type {(name: Exclude<keyof typeof options, 'host' | 'json'>, least: number, most: number) => number | undefined} */
  const number = (name, least, most) => {
    const given = values[name];
    if (given !== undefined && !(/^\d+$/.test(given) && Number(given) >= least && Number(given) <= most)) {
      throw new UsageError(`--${name} is a whole number from ${least} to ${most}, not "${given}".`);
    }
    return given === undefined ? undefined : Number(given);
  };
  return {
    model,
    host,
    json,
    ndk,
    serial: serial || process.env.ANDROID_SERIAL,
    runs: number('runs', 1, 1000) ?? 5,
    pause: number('pause', 0, 3600) ?? (host ? 0 : 20),
    threads: number('threads', 1, 512),
    flashAttention: flashAttention === undefined ? undefined : flashAttention === 'on',
    promptTokens: number('prompt-tokens', 1, 1 << 20) ?? 256,
    frames: number('frames', 1, 1500),
    // Whisper's decoder holds no more.
    tokens: number('tokens', 1, 448) ?? 32,
  };
}

module.exports = { USAGE, UsageError, parseOptions };
