// This computer, as the device that the programs run on.

const fs = require('node:fs');
const os = require('node:os');
const { hostFlags } = require('./flags');
const { Problem } = require('../lib/release');
const { run } = require('./programs');

/** @type {Record<string, string>} */
const ARCHITECTURES = { arm64: 'aarch64', x64: 'x86_64' };

/** @type {Record<string, string>} */
const SYSTEMS = { darwin: 'apple-darwin', linux: 'unknown-linux-gnu' };

/**
 * @param {import('./index').Context} context
 * @returns {import('./measure').Device}
 */
function openComputer({ signal }) {
  const [architecture, system] = [ARCHITECTURES[process.arch], SYSTEMS[process.platform]];
  if (!architecture || !system) {
    throw new Problem('--host needs Linux or macOS, on x86-64 or arm64.');
  }
  const name = os.cpus()[0]?.model.trim() ?? architecture;
  return {
    description: { name, system: `${os.type()} ${os.release()}`, architecture, cores: os.availableParallelism() },
    isPhone: false,
    toolchain: () => ({ target: `${architecture}-${system}`, flags: hostFlags(), settings: [], identity: name }),
    put: async (file) => file,
    async run(words, output) {
      if (!output) {
        return run(words, { signal });
      }
      const handle = fs.openSync(output, 'w');
      return run(words, { signal, stdio: ['ignore', handle, 'pipe'] }).finally(() => fs.closeSync(handle));
    },
    close: async () => {},
  };
}

module.exports = { openComputer };
