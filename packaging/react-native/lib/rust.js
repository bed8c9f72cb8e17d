// Finds the library for a target in the package, or builds it from source.

const { execFileSync, spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { HOME, Problem, RUST_ENV: env, SOURCES } = require('./release');

/** Rust 1.93 is the oldest that builds rggml. */
const OLDEST_MINOR = 93;

/**
 * It runs where cargo will, since rustup chooses a toolchain by the folder.
 * @type {(...words: string[]) => import('node:child_process').SpawnSyncReturns<string>}
 */
const askRustc = (...words) => spawnSync(process.env.RUSTC ?? 'rustc', words, { cwd: SOURCES, env, encoding: 'utf8' });

/**
 * Throws unless Rust can build for the target.
 * @param {string} target
 * @returns {void}
 */
function requireTarget(target) {
  const lack = `rggml has no prebuilt library for ${target}`;
  const minor = askRustc('--version').stdout?.match(/^rustc 1\.(\d+)/)?.[1];
  if (!minor) {
    throw new Problem(`${lack}. Install Rust 1.${OLDEST_MINOR} or later from https://rustup.rs, and run: rustup target add ${target}`);
  }
  if (Number(minor) < OLDEST_MINOR) {
    throw new Problem(`${lack}, and Rust 1.${minor} is too old to build it. Run: rustup update`);
  }
  const answer = askRustc('--print', 'target-libdir', '--target', target);
  if (answer.status !== 0) {
    throw new Problem(`${lack}, and Rust cannot build for it. Leave that architecture out of the app.\n${answer.stderr}`);
  }
  if (!fs.existsSync(answer.stdout.trim())) {
    throw new Problem(`${lack}. To build it, run: rustup target add ${target}`);
  }
}

/**
 * Throws if the package has no library for the target, and Rust cannot build one.
 * @param {import('./release').Release} release
 * @param {string} target
 * @returns {string | undefined} The prebuilt static library, or nothing if it is to be built.
 */
function requireLibrary({ abi, library }, target) {
  const prebuilt = path.join(HOME, 'prebuilt', abi, target, `lib${library}.a`);
  if (fs.existsSync(prebuilt)) {
    return prebuilt;
  }
  requireTarget(target);
  return undefined;
}

/**
 * @param {import('./release').Release} release
 * @param {string} target
 * @param {string} folder Where cargo works.
 * @returns {string} Cargo's static library, in which Rust's own names are still global.
 */
function build({ abi, file }, target, folder) {
  const targetDir = path.join(folder, abi);
  const what = ['rustc', '--locked', '--release', '--package', 'rggml', '--crate-type', 'staticlib', '--target', target];
  execFileSync('cargo', [...what, '--target-dir', targetDir], {
    cwd: SOURCES,
    env: { IPHONEOS_DEPLOYMENT_TARGET: '13.0', ...env, RGGML_ABI: file, RGGML_HEADERS: '' },
    stdio: ['ignore', process.stderr, process.stderr],
  });
  return path.join(targetDir, target, 'release', 'librggml.a');
}

/** @returns {string} The objcopy that comes with the compiler, and so can read what that writes. */
function objcopy() {
  return path.join(askRustc('--print', 'target-libdir').stdout.trim(), '../bin/rust-objcopy');
}

module.exports = { build, objcopy, requireLibrary, requireTarget };
