// An Android phone, as the device that the programs run on.

const { Adb, chooseDevice, quote } = require('./adb');
const { phoneFlags } = require('./flags');
const { TARGETS } = require('../lib/android');
const { Problem } = require('../lib/release');
const { findNdk } = require('./sdk');

/** Programs may run only under /data/local/tmp. */
const FOLDER = '/data/local/tmp/rggml-compare';

/** Android 7. Before it, adb tells no exit status. */
const OLDEST_API = 24;

const ABIS = ['arm64-v8a', 'x86_64'];

/**
 * adb tells a fatal signal as 128 more than its number. These are Linux's numbers: Windows and macOS have others.
 * @type {Record<number, string>}
 */
const SIGNALS = { 132: 'SIGILL', 133: 'SIGTRAP', 134: 'SIGABRT', 135: 'SIGBUS', 136: 'SIGFPE', 137: 'SIGKILL', 139: 'SIGSEGV' };

/**
 * @param {Adb} adb
 * @returns {Promise<{description: import('./measure').Description, features: string[]}>}
 */
async function describe(adb) {
  const facts = await adb.require("read the phone's properties", 'shell', 'getprop && cat /proc/cpuinfo');
  const properties = Object.fromEntries([...facts.matchAll(/^\[(.+?)\]: \[(.*)\]/gm)].map(([, key, value]) => [key, value]));
  const name = `${properties['ro.product.manufacturer']} ${properties['ro.product.model']}`;
  const system = `Android ${properties['ro.build.version.release']}`;
  const architecture = properties['ro.product.cpu.abi'];
  if (Number(properties['ro.build.version.sdk']) < OLDEST_API) {
    throw new Problem(`The ${name} has ${system}, and compare needs 7 or later.`);
  }
  if (!ABIS.includes(architecture)) {
    throw new Problem(`The ${name} is ${architecture}, and compare needs ${ABIS.join(' or ')}.`);
  }
  const chip = properties['ro.soc.model'] || properties['ro.board.platform'];
  return {
    description: { name, chip, system, architecture, cores: facts.match(/^processor\s*:/gm)?.length ?? 1 },
    features: facts.match(/^(?:Features|flags)\s*:(.*)/m)?.[1].trim().split(' ') ?? [],
  };
}

/**
 * @param {import('./options').Options} options
 * @param {import('./index').Context} context
 * @returns {Promise<import('./measure').Device>}
 */
async function openPhone(options, context) {
  const adb = new Adb(await chooseDevice(options.serial, context), context);
  const ndk = findNdk(context.app, options.ndk);
  const { description, features } = await describe(adb);
  const abi = description.architecture;
  /** @type {(() => Promise<boolean>) | undefined} */
  let remove;

  return {
    description: { ...description, ndk: ndk.version },
    isPhone: true,
    toolchain: (consumer) => ({
      target: TARGETS[abi],
      flags: phoneFlags(consumer, abi, features),
      settings: ['-GNinja', '--toolchain', ndk.toolchain, `-DANDROID_ABI=${abi}`, `-DANDROID_PLATFORM=android-${OLDEST_API}`],
      identity: ndk.version,
    }),

    async put(file, name) {
      if (!remove) {
        remove = adb.removeLater(FOLDER);
        await adb.require('make a folder on the phone', 'shell', `rm -rf ${FOLDER} && mkdir ${FOLDER}`);
      }
      const copy = `${FOLDER}/${name}`;
      await adb.require(`copy ${file} to the phone`, 'push', file, copy);
      // A file from Windows is not executable.
      await adb.require(`copy ${file} to the phone`, 'shell', `chmod 700 ${quote(copy)}`);
      return copy;
    },

    async run(words, output) {
      // On Windows adb changes the line ends in what a shell prints, so binary output goes through a file.
      const redirection = output ? ` >${FOLDER}/output` : '';
      // When adb is stopped, the phone hangs up on only the process that it started.
      const outcome = await adb.shell(`exec ${words.map(quote).join(' ')}${redirection}`);
      if (outcome.status === 255) {
        throw new Problem('The connection to the phone was lost.');
      }
      if (output && outcome.status === 0) {
        await adb.require('copy the results from the phone', 'pull', `${FOLDER}/output`, output);
      }
      return { ...outcome, signal: SIGNALS[Number(outcome.status)] ?? outcome.signal };
    },

    async close() {
      if (remove && !(await remove())) {
        return `If ${FOLDER} is still on the phone, remove it with adb shell rm -r, or run this again.`;
      }
    },
  };
}

module.exports = { openPhone };
