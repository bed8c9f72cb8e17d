// Builds the library from source, for a target that the package has no library for.

const { execFileSync, spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { Problem, RUST_ENV: env, SOURCES } = require('./release');

/**
 * Throws unless Rust can build for the target.
 * @param {string} target
 * @returns {void}
 */
function requireTarget(target) {
  const question = ['--print', 'target-libdir', '--target', target];
  const answer = spawnSync(process.env.RUSTC ?? 'rustc', question, { env, encoding: 'utf8' });
  const lack = `rggml has no prebuilt library for ${target}`;
  if (answer.error) {
    throw new Problem(`${lack}. Install Rust 1.93 or later from https://rustup.rs, and run: rustup target add ${target}`);
  }
  if (answer.status !== 0) {
    throw new Problem(`${lack}, and Rust cannot build for it. Leave that architecture out of the app.\n${answer.stderr}`);
  }
  if (!fs.existsSync(answer.stdout.trim())) {
    throw new Problem(`${lack}. To build it, run: rustup target add ${target}`);
  }
}

/**
 * @param {import('./release').Release} release
 * @param {string} target
 * @param {string} folder Where cargo works.
 * @returns {string} The static library.
 */
function build({ abi, file }, target, folder) {
  const targetDir = path.join(folder, abi);
  const what = ['rustc', '--release', '--package', 'rggml', '--crate-type', 'staticlib', '--target', target];
  // The metadata keeps two releases' code apart in one app.
  execFileSync('cargo', [...what, '--target-dir', targetDir, '--', `-Cmetadata=${abi}`], {
    cwd: SOURCES,
    env: { IPHONEOS_DEPLOYMENT_TARGET: '13.0', ...env, RGGML_ABI: file, RGGML_HEADERS: '' },
    stdio: ['ignore', process.stderr, process.stderr],
  });
  return path.join(targetDir, target, 'release', 'librggml.a');
}

module.exports = { build, requireTarget };
