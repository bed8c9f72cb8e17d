const assert = require('node:assert/strict');
const fs = require('node:fs');
const { createRequire } = require('node:module');
const { test } = require('node:test');
const { addExpo, attempt, doctor, input, newApp, read, run, upgradeLlama } = require('./app');
const { gradle, podInstall } = require('./tools');

const FILES = ['android/settings.gradle', 'ios/Podfile'];

/**
 * Runs the plugin on the app's native projects, as `expo prebuild` does.
 * @type {(app: string, plugin: unknown) => Promise<string[]>}
 */
async function prebuild(app, plugin) {
  const { compileModsAsync, withPlugins } = createRequire(`${app}/package.json`)('expo/config-plugins');
  const config = withPlugins({ name: 'app', slug: 'app', _internal: { projectRoot: app } }, [plugin]);
  await compileModsAsync(config, { projectRoot: app, platforms: ['android', 'ios'] });
  return FILES.map((file) => read(`${app}/${file}`));
}

test("the plugin adds a line to each of Expo's files, once, and the lines work", async () => {
  const app = newApp('pnpm');
  addExpo(app);
  run(app, ['cp', '--recursive', `${input('EXPO_TEMPLATE')}/android`, `${input('EXPO_TEMPLATE')}/ios`, '.']);
  const original = FILES.map((file) => read(`${app}/${file}`));
  /** @type {(texts: string[]) => string[]} */
  const added = (texts) => texts.map((text, index) => {
    assert.ok(text.includes(original[index].trim()));
    return text.replace(original[index].trim(), '').trim();
  });

  const plain = await prebuild(app, 'rggml');
  const withOptions = added(await prebuild(app, ['rggml', { fallback: true, blas: false }]));
  assert.deepEqual(await prebuild(app, 'rggml'), plain);
  assert.deepEqual(added(plain).map((lines) => lines.split('\n').length), [1, 1]);
  assert.match(attempt(app, doctor()).text, /llama\.rn for Android arm64-v8a links rggml[^]*llama\.rn for iOS devices links rggml/);
  assert.match(withOptions[1], /^ENV\['RGGML_BLAS'\] = '0'$/m);
  await assert.rejects(prebuild(app, ['rggml', { blas: 'no' }]), /"blas" must be true or false, not "no"/);
  await assert.rejects(prebuild(app, ['rggml', { fallback: 'false' }]), /"fallback" must be true or false, not "false"/);
  fs.renameSync(`${app}/${FILES[0]}`, `${app}/${FILES[0]}.kts`);
  await assert.rejects(prebuild(app, 'rggml'), /cannot edit settings\.gradle\.kts/);

  const other = newApp('pnpm');
  assert.match(run(other, gradle(other, added(plain)[0])), /llama\.rn -DCMAKE_PROJECT_INCLUDE=.*swap\.cmake/);
  run(other, podInstall(other, added(plain)[1]));
  assert.match(read(`${other}/ios/Pods/Local Podspecs/llama-rn.podspec.json`), /lm_ggml-prelude\.h/);

  upgradeLlama(other);
  assert.match(run(other, gradle(other, withOptions[0])), /keeps the C ggml/);
  assert.match(run(other, podInstall(other, withOptions[1])), /keeps the C ggml/);
});
