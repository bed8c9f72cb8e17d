// The package as `npm install` gets it from a git URL: with no prebuilt library, and in the checkout's layout.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { createRequire } = require('node:module');
const { test } = require('node:test');
const { pathToFileURL } = require('node:url');
const { addExpo, doctor, fails, input, install, newApp, read, run, withPrograms, write } = require('./app');
const { buildWhisper, configure, skip } = require('./cmake');
const { gradle, podInstall } = require('./tools');

/** @returns {string} A new app's folder. */
function appFromGit() {
  const home = path.join(input('SCRATCH'), 'git');
  if (!fs.existsSync(home)) {
    write(`${home}/package.json`, '{}');
    run(home, ['npm', 'install', '--no-audit', `git+${pathToFileURL(input('REPOSITORY'))}`]);
  }
  const app = newApp('npm');
  install(app, 'rggml', `${home}/node_modules/rggml`);
  fs.rmSync(`${app}/node_modules/.bin/rggml`);
  run(app, ['cp', '--archive', `${home}/node_modules/.bin/rggml`, 'node_modules/.bin']);
  return app;
}

/** @type {(app: string, ...settings: string[]) => string[]} */
const configureWhisper = (app, ...settings) => (
  configure(app, 'whisper.rn', `-DCMAKE_PROJECT_INCLUDE=${app}/node_modules/rggml/packaging/react-native/swap.cmake`, ...settings)
);

test('both kinds of install have the same version, dependencies and notices', () => {
  const [fromGit, fromArchive] = [appFromGit(), newApp('npm')].map((app) => `${app}/node_modules/rggml`);
  const [root, inner] = [fromGit, fromArchive].map((home) => JSON.parse(read(`${home}/package.json`)));
  for (const key of ['name', 'version', 'engines', 'dependencies', 'peerDependencies', 'peerDependenciesMeta']) {
    assert.deepEqual(root[key], inner[key], `"${key}" differs between the two package.json files`);
  }
  [fromGit, fromArchive].forEach((home) => assert.match(read(`${home}/NOTICE-CRATES`), /^half \(/m));
  assert.ok(fs.readdirSync(`${fromArchive}/prebuilt`).some((name) => name.startsWith('NOTICE-RUST-')));
});

test('the documented lines, the plugin and the command work', () => {
  const app = appFromGit();
  assert.match(run(app, gradle(app, 'apply from: "../node_modules/rggml/rggml.gradle"')), /llama\.rn -DCMAKE_PROJECT_INCLUDE=.*react-native\/swap\.cmake/);
  const rust = { ...withPrograms('xcode', 'tiny-rust'), RUSTC: path.join(input('IOS_CARGO'), '../rustc') };
  run(app, podInstall(app, "require_relative '../node_modules/rggml/rggml'", rust));
  assert.ok(fs.existsSync(`${app}/ios/.rggml/iphoneos/liblm_ggml.a`));
  assert.match(fails(app, doctor(), { RUSTC: `${app}/absent` }), /PROBLEM llama\.rn for Android arm64-v8a will not build: .* Install Rust/);

  // npm does not always move this one up to where other packages find it.
  addExpo(app);
  fs.mkdirSync(`${app}/node_modules/expo/node_modules/@expo`, { recursive: true });
  run(`${app}/node_modules`, ['mv', '@expo/config-plugins', 'expo/node_modules/@expo']);
  const { withPlugins } = createRequire(`${app}/package.json`)('expo/config-plugins');
  assert.ok(withPlugins({ name: 'app', slug: 'app', _internal: { projectRoot: app } }, ['rggml']).mods.ios.podfile);
});

test("the hook builds the library from the package's sources, with no command that needs a POSIX shell", () => {
  const app = appFromGit();
  run(app, configureWhisper(app));
  const commands = run(app, ['ninja', '-C', 'whisper.rn', '-t', 'commands', 'rggml']).trim().split(/\n| && /);
  assert.match(commands.join('\n'), /node_modules\/rggml\/abi\/whisper\.rn-0\.7\.4\.toml.*cargo[^]*SealElf/);
  assert.deepEqual(commands.filter((command) => !/^(cd|\S*cmake) [^|<>`;]*$/.test(command)), []);
  run(`${app}/node_modules/rggml`, ['cargo', 'metadata', '--locked', '--no-deps', '--format-version=1']);
});

test('whisper.rn runs on the library that is built on first use', { skip }, () => {
  const app = appFromGit();
  run(app, configureWhisper(app, '-DRGGML_CARGO_PROFILE=dev'));
  assert.match(buildWhisper(app, 'rnwhisper'), /for whisper\.rn-0\.7\.4 [^]*Thank you very much for listening/i);
});
