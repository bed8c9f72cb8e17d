// `npx rggml compare`: one model on the C ggml that the app has, and on rggml.

const os = require('node:os');
const { findConsumer } = require('./app');
const { build } = require('./build');
const { openComputer } = require('./computer');
const { Problem } = require('../lib/release');
const { chooseSettings, measure } = require('./measure');
const { readModel } = require('./model');
const { USAGE, UsageError, parseOptions } = require('./options');
const { openPhone } = require('./phone');
const { Progress } = require('./progress');
const { format, makeReport } = require('./report');
const { toolEnvironment } = require('./sdk');

/**
 * @typedef {object} Context
 * @property {string} app Its folder.
 * @property {NodeJS.ProcessEnv} env For adb and CMake.
 * @property {AbortSignal} signal Tells that the user has stopped the command.
 * @property {Progress} progress
 */

/**
 * @param {string} app
 * @param {string[]} args
 * @returns {Promise<number>} The exit status.
 */
async function compare(app, args) {
  const stop = new AbortController();
  for (const name of /** @type {const} */ (['SIGINT', 'SIGTERM', 'SIGHUP'])) {
    process.on(name, () => stop.abort(128 + os.constants.signals[name]));
  }
  const progress = new Progress(process.stderr);
  /** @type {import('./measure').Device | undefined} */
  let device;
  /** @type {(status: number, message?: string) => Promise<number>} */
  const finish = async (status, message = '') => {
    progress.clear();
    const line = [message.split('\n')[0], await device?.close()].filter(Boolean).join(' ');
    if (line) {
      console.error(`rggml: ${line}`);
    }
    return status;
  };

  try {
    const options = parseOptions(args);
    const context = { app, env: toolEnvironment(app), signal: stop.signal, progress };
    const model = readModel(options.model);
    const consumer = findConsumer(app, model.engine);
    device = options.host ? openComputer(context) : await openPhone(options, context);
    const toolchain = device.toolchain(consumer);
    const programs = await build(consumer, toolchain, context);
    const settings = chooseSettings(options, model, device);
    const measurements = await measure(device, programs, model, settings, context);
    const report = makeReport(consumer, model, device.description, toolchain.flags, settings, measurements);
    progress.clear();
    console.log(options.json ? JSON.stringify(report, null, 2) : format(report));
  } catch (error) {
    if (stop.signal.aborted) {
      return finish(stop.signal.reason, 'Stopped.');
    }
    if (error instanceof UsageError) {
      return finish(2, `${error.message.replace(/\.?(\n[^]*)?$/, '.')} See npx rggml compare --help.`);
    }
    // A system call's error, such as that of a full disk, names its cause. Any other is a bug, and needs its stack.
    if (error instanceof Problem || (error instanceof Error && 'syscall' in error)) {
      return finish(1, error.message);
    }
    await finish(1);
    throw error;
  }
  return finish(0);
}

module.exports = { USAGE, compare };
