// The results, as data and as a table.

const path = require('node:path');
const { VERSION } = require('../lib/release');

/**
 * @typedef {object} Figure
 * @property {string} key In the JSON.
 * @property {string} title
 * @property {(reported: Record<string, number>) => number | undefined} read From what a driver reported.
 * @property {boolean} [isSpeed] Whether more is better.
 */

/** @type {Figure[]} */
const COMMON = [
  { key: 'loadMs', title: 'Load time, ms', read: (run) => run.load_ms },
  { key: 'firstTokenMs', title: 'Load and first token, ms', read: (run) => run.first_token_ms },
  { key: 'peakMB', title: 'Peak memory, MB', read: (run) => run.peak_mb },
  { key: 'anonymousMB', title: 'Anonymous memory, MB', read: (run) => run.anonymous_mb },
];

/** @type {Record<'llama' | 'whisper', Figure[]>} */
const FIGURES = {
  llama: [
    { key: 'promptTokensPerSecond', title: 'Prompt, tokens/s', read: (run) => run.prompt, isSpeed: true },
    { key: 'generationTokensPerSecond', title: 'Generation, tokens/s', read: (run) => run.generation, isSpeed: true },
    ...COMMON,
  ],
  whisper: [
    { key: 'encoderMs', title: 'Encoder, ms', read: (run) => 1000 / run.prompt },
    { key: 'decoderTokensPerSecond', title: 'Decoder, tokens/s', read: (run) => run.generation, isSpeed: true },
    ...COMMON,
  ],
};

/** @typedef {{median: number, min: number, max: number, runs: number[]}} Spread */

/**
 * @typedef {object} Result
 * @property {Spread} c
 * @property {Spread} rggml
 * @property {number} ratio rggml's median over the C library's.
 * @property {'better' | 'worse' | 'unclear'} verdict For rggml.
 */

/**
 * @typedef {object} Report
 * @property {string} rggml Its version.
 * @property {string} package
 * @property {{name: string, bytes: number, engine: 'llama' | 'whisper'}} model
 * @property {import('./measure').Description} device
 * @property {{c: {flags: string[], features: string}, rggml: {instructionSet?: string, features: string}}} libraries
 * @property {import('./measure').Settings} settings
 * @property {import('./measure').Side[]} order
 * @property {Record<string, Result>} results
 * @property {import('./divergence').Divergence} logits
 */

/**
 * @param {number[]} runs
 * @returns {Spread}
 */
function spread(runs) {
  const sorted = [...runs].sort((one, other) => one - other);
  const last = sorted.length - 1;
  return { median: (sorted[Math.floor(last / 2)] + sorted[Math.ceil(last / 2)]) / 2, min: sorted[0], max: sorted[last], runs };
}

/**
 * A library wins only if each of its runs beat each of the other's. Under three runs, chance does that too often.
 * @param {number[]} cRuns
 * @param {number[]} rggmlRuns
 * @param {boolean} [isSpeed]
 * @returns {Result}
 */
function judge(cRuns, rggmlRuns, isSpeed = false) {
  const [c, rggml] = [spread(cRuns), spread(rggmlRuns)];
  const isClear = cRuns.length >= 3 && (rggml.min > c.max || rggml.max < c.min);
  const winner = (rggml.median > c.median) === isSpeed ? 'better' : 'worse';
  return { c, rggml, ratio: rggml.median / c.median, verdict: isClear ? winner : 'unclear' };
}

/**
 * It has no folder or serial number in it, so that it can be posted.
 * @param {import('./app').Consumer} consumer
 * @param {import('./model').Model} model
 * @param {import('./measure').Description} device
 * @param {string[]} flags
 * @param {import('./measure').Settings} settings
 * @param {import('./measure').Measurements} measurements
 * @returns {Report}
 */
function makeReport(consumer, { engine, parts, bytes }, device, flags, settings, { features, logits, runs }) {
  const results = FIGURES[engine].flatMap(({ key, read, isSpeed }) => {
    const [c, rggml] = ['c', 'rggml'].map((side) => runs.flatMap((run) => (run.side === side ? read(run.figures) ?? [] : [])));
    return c.length > 0 ? [[key, judge(c, rggml, isSpeed)]] : [];
  });
  const instructionSet = features.rggml.match(/\bRGGML = (\S+)/)?.[1];
  return {
    rggml: VERSION,
    package: consumer.title,
    model: { name: path.basename(parts[0].file), bytes, engine },
    device,
    libraries: { c: { flags, features: features.c }, rggml: { instructionSet, features: features.rggml } },
    settings,
    order: runs.map(({ side }) => side),
    results: Object.fromEntries(results),
    logits,
  };
}

/**
 * @param {string[][]} rows
 * @returns {string[]}
 */
function columns(rows) {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  return rows.map((row) => row.map((cell, column) => cell.padEnd(widths[column])).join('   ').trimEnd());
}

/**
 * @param {Report} report
 * @returns {string}
 */
function format({ rggml, package: consumer, model, device, libraries, settings, results, logits }) {
  /** @type {(value: number) => string} */
  const rounded = (value) => (value < 99.5 ? value.toPrecision(3) : value.toFixed(0));
  /** @type {(runs: Spread) => string} */
  const cell = ({ median, min, max }) => `${rounded(median)} (${rounded(min)} to ${rounded(max)})`;
  /** @type {(...items: (string | undefined)[]) => string} */
  const list = (...items) => items.filter(Boolean).join(', ');

  const input = model.engine === 'llama' ? `prompt of ${settings.promptTokens}` : `${settings.frames ?? 'all'} frames`;
  const facts = [
    ['Model', list(model.name, `${rounded(model.bytes / 1e6)} MB`, `under ${consumer}`)],
    ['Device', list(device.name, device.chip, device.system, device.architecture, `${device.cores} cores`)],
    ['C ggml', list(libraries.c.flags.join(' '), device.ndk && `NDK ${device.ndk}`)],
    ['rggml', list(rggml, libraries.rggml.instructionSet && `instruction set ${libraries.rggml.instructionSet}`)],
    ['Work', list(input, `${settings.tokens} generated`, `threads ${settings.threads}`, `flash attention ${settings.flashAttention ? 'on' : 'off'}`)],
    ['Logits', list(
      `KL divergence ${logits.mean.toPrecision(2)}`,
      `at worst ${logits.worst.toPrecision(2)}`,
      `same best token for ${logits.sameBest} of ${logits.tokens}`,
    )],
  ];
  const rows = FIGURES[model.engine].filter(({ key }) => key in results).map(({ key, title }) => {
    const result = results[key];
    return [title, cell(result.c), cell(result.rggml), result.ratio.toFixed(2), result.verdict];
  });
  const heading = [`Median of ${settings.runs} (range)`, 'C ggml', 'rggml', 'Ratio', 'rggml is'];
  return [...columns(facts), '', ...columns([heading, ...rows])].join('\n');
}

module.exports = { format, judge, makeReport };
