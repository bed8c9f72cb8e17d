// `npx rggml doctor`: what an app has installed, what its next build will link, and what its builds hold.

const fs = require('node:fs');
const path = require('node:path');
const { findGgml } = require('./binaries');
const { forecast } = require('./forecast');
const { CONSUMERS, findPackage } = require('./release');

/** @typedef {import('./forecast').Line} Line */

/**
 * @param {string} app
 * @returns {string[]} What Gradle has built.
 */
function findBuilds(app) {
  const outputs = path.join(app, 'android/app/build/outputs');
  const files = fs.existsSync(outputs) ? fs.readdirSync(outputs, { recursive: true, encoding: 'utf8' }) : [];
  return files.filter((file) => /\.(apk|aab)$/.test(file)).map((file) => path.relative('.', path.join(outputs, file)));
}

/**
 * @param {string} build
 * @returns {Promise<Line[]>}
 */
async function checkBuild(build) {
  try {
    const findings = await findGgml(build);
    if (findings.length === 0) {
      return [['PROBLEM', `${build} holds no ggml`]];
    }
    return findings.map(({ file, builds, hasC }) => (
      [hasC ? 'PROBLEM' : 'ok', `${build}: ${file} holds ${[...builds, ...(hasC ? ['the C ggml'] : [])].join(' and ')}`]
    ));
  } catch (error) {
    return [['PROBLEM', `${build} cannot be read: ${error instanceof Error ? error.message : error}`]];
  }
}

/**
 * Prints its findings: on `builds` if there are any, and otherwise on the app.
 * @param {string} app
 * @param {string[]} builds
 * @returns {Promise<boolean>} Whether all is well.
 */
async function doctor(app, builds) {
  /** @type {Line[]} */
  const lines = [];
  if (builds.length === 0) {
    const consumers = Object.values(CONSUMERS).flat().flatMap((name) => findPackage(app, name) ?? []);
    if (consumers.length === 0) {
      lines.push(['PROBLEM', `Neither llama.rn nor whisper.rn is installed for ${app}`]);
    }
    lines.push(...forecast(app, consumers));
  }
  for (const build of builds.length > 0 ? builds : findBuilds(app)) {
    lines.push(...await checkBuild(build));
  }
  lines.forEach(([level, text]) => console.log(`${level.padEnd(7)} ${text}`));
  return lines.every(([level]) => level !== 'PROBLEM');
}

module.exports = { doctor };
