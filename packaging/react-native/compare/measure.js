// Runs the two programs on a device. drivers/ describes their commands.

const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { divergence } = require('./divergence');
const { Problem } = require('../lib/release');
const { cause } = require('./programs');

/** @typedef {'c' | 'rggml'} Side */

/**
 * @typedef {object} Description
 * @property {string} name
 * @property {string} system
 * @property {string} architecture
 * @property {number} cores
 * @property {string} [chip]
 * @property {string} [ndk]
 */

/**
 * @typedef {object} Device
 * @property {Description} description
 * @property {boolean} isPhone
 * @property {(consumer: import('./app').Consumer) => import('./build').Toolchain} toolchain
 * @property {(file: string, name: string) => Promise<string>} put Makes a file available, and gives its path there.
 * @property {(words: string[], output?: string) => Promise<import('./programs').Outcome>} run The standard output goes
 *   to the file `output` on this computer, if that is given.
 * @property {() => Promise<string | void>} close Removes what was put there, or says that it could not.
 */

/**
 * @typedef {object} Settings
 * @property {number} threads
 * @property {boolean} pinsThreads
 * @property {boolean} flashAttention
 * @property {number} [promptTokens]
 * @property {number} [frames]
 * @property {number} tokens
 * @property {number} runs
 * @property {number} pause
 */

/**
 * @typedef {object} Measurements
 * @property {Record<Side, string>} features What each library says of itself.
 * @property {import('./divergence').Divergence} logits
 * @property {{side: Side, figures: Record<string, number>}[]} runs In the order in which they ran.
 */

/** @type {Side[]} */
const SIDES = ['c', 'rggml'];
const TITLES = { c: 'the C ggml', rggml: 'rggml' };

/** prose.txt has more than twice as many words. */
const MOST_COMPARED_TOKENS = 32;

/**
 * @param {import('./options').Options} options
 * @param {import('./model').Model} model
 * @param {Device} device
 * @returns {Settings} What the user chose, and otherwise what the package does in an app.
 */
function chooseSettings({ threads, flashAttention, promptTokens, frames, tokens, runs, pause }, { engine }, device) {
  const { cores } = device.description;
  const isLlama = engine === 'llama';
  return {
    threads: threads ?? (cores === 4 ? 2 : Math.min(4, cores)),
    pinsThreads: isLlama && device.isPhone,
    flashAttention: flashAttention ?? isLlama,
    ...(isLlama ? { promptTokens } : { frames }),
    tokens,
    runs,
    pause,
  };
}

/**
 * @param {Settings} settings
 * @returns {string[]} The options that all of a driver's commands get.
 */
function driverOptions({ threads, pinsThreads, flashAttention, promptTokens, frames }) {
  const options = {
    '--threads': threads,
    '--pin': pinsThreads ? 'on' : 'off',
    '--flash-attention': flashAttention ? 'on' : 'off',
    '--prompt-tokens': promptTokens,
    '--frames': frames,
  };
  return Object.entries(options).flatMap(([name, value]) => (value === undefined ? [] : [name, String(value)]));
}

/**
 * @param {(side: Side, output: string) => Promise<unknown>} writeLogits
 * @param {number} tokens
 * @returns {Promise<import('./divergence').Divergence>}
 */
async function compareLogits(writeLogits, tokens) {
  const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'rggml-compare-'));
  try {
    const logits = [];
    for (const side of SIDES) {
      await writeLogits(side, path.join(scratch, side));
      const floats = new Float32Array(new Uint8Array(fs.readFileSync(path.join(scratch, side))).buffer);
      if (floats.some((logit) => !(logit < Infinity))) {
        throw new Problem(`On ${TITLES[side]}, this model gives logits that are not numbers.`);
      }
      logits.push(floats);
    }
    return divergence(logits[0], logits[1], tokens);
  } finally {
    fs.rmSync(scratch, { recursive: true });
  }
}

/**
 * @param {Device} device
 * @param {Record<Side, string>} programs
 * @param {import('./model').Model} model
 * @param {Settings} settings
 * @param {import('./index').Context} context
 * @returns {Promise<Measurements>}
 */
async function measure(device, programs, model, settings, { signal, progress }) {
  if (device.isPhone) {
    progress.begin('Copying the programs and the model to the phone');
  }
  const drivers = { c: await device.put(programs.c, 'on-c'), rggml: await device.put(programs.rggml, 'on-rggml') };
  const text = await device.put(path.join(__dirname, 'prose.txt'), 'prose.txt');
  const parts = [];
  for (const { file, plainName } of model.parts) {
    parts.push(await device.put(file, plainName));
    progress.show(parts.length / model.parts.length);
  }
  const common = ['--model', parts[0], ...driverOptions(settings)];

  /** @type {(side: Side, words: string[], output?: string) => Promise<string>} */
  const drive = async (side, words, output) => {
    const outcome = await device.run([drivers[side], ...words, ...common], output);
    if (outcome.status !== 0) {
      throw new Problem(`The run on ${TITLES[side]} failed: ${cause(outcome)}`);
    }
    return outcome.stdout.trim();
  };

  // This comes first so that every timed run finds the model in the system's file cache.
  progress.begin('Comparing the logits');
  const features = { c: await drive('c', ['describe']), rggml: await drive('rggml', ['describe']) };
  // Prompts and single tokens take different kernels, so llama.cpp reads half of the text in each way.
  const compared = 2 * Math.min(settings.tokens, MOST_COMPARED_TOKENS);
  const logitsCommand = ['logits', '--text', text, '--tokens', String(compared), '--halfway', 'generate'];
  const logits = await compareLogits((side, output) => drive(side, logitsCommand, output), compared);

  // In the order A B B A, a device that slows as it warms favours neither library.
  const order = Array.from({ length: settings.runs }, (_, round) => (round % 2 ? [...SIDES].reverse() : SIDES)).flat();
  const runs = [];
  for (const [done, side] of order.entries()) {
    if (settings.pause > 0) {
      progress.begin(`Cooling for ${settings.pause} s`, done / order.length);
      await sleep(settings.pause * 1000, undefined, { signal });
    }
    progress.begin(`Run ${done + 1} of ${order.length}, on ${TITLES[side]}`, done / order.length);
    const lines = (await drive(side, ['bench', '--tokens', String(settings.tokens)])).split('\n');
    runs.push({ side, figures: Object.fromEntries(lines.map((line) => line.split(' ')).map(([name, value]) => [name, Number(value)])) });
  }
  return { features, logits, runs };
}

module.exports = { chooseSettings, measure };
