const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { fails, newApp, patch, read, run, upgradeLlama, withPrograms, write } = require('./app');
const { gradle } = require('./tools');

const LINE = 'apply from: "../node_modules/rggml/rggml.gradle"';

test('the line builds both packages from source with the hook, and without it they are as they were', () => {
  const app = newApp('pnpm');
  const output = run(app, gradle(app, LINE));
  const hooks = [...output.matchAll(/^(\S+) -DCMAKE_PROJECT_INCLUDE=(.*)/gm)].map(([, name, hook]) => [name, fs.realpathSync(hook)]);
  const hook = fs.realpathSync(`${app}/node_modules/rggml/swap.cmake`);
  assert.deepEqual(hooks, [['llama.rn', hook], ['whisper.rn', hook]]);
  assert.match(output, /llama\.rn -DRNLLAMA_BUILD_FROM_SOURCE=ON/);

  const original = run(app, gradle(app, ''));
  assert.match(original, /llama\.rn -DRNLLAMA_BUILD_FROM_SOURCE=OFF/);
  assert.doesNotMatch(original, /swap\.cmake/);
});

test('an unknown release stops Gradle, or keeps its prebuilt libraries where that is chosen', () => {
  const app = newApp('npm');
  upgradeLlama(app);
  assert.match(fails(app, gradle(app, LINE)), /llama\.rn 9\.0\.0 is not a release [^]* rggmlFallback=true/);
  write(`${app}/android/gradle.properties`, 'rggmlFallback=true');
  const output = run(app, gradle(app, LINE));
  assert.match(output, /llama\.rn keeps the C ggml/);
  assert.match(output, /llama\.rn -DRNLLAMA_BUILD_FROM_SOURCE=OFF/);
  assert.deepEqual(output.match(/^\S+(?= -DCMAKE_PROJECT_INCLUDE)/gm), ['whisper.rn']);
});

test('a fork under a scope is swapped too', () => {
  const app = newApp('npm');
  patch(`${app}/node_modules/llama.rn/package.json`, (text) => text.replace('"name": "llama.rn"', '"name": "@someone/llama.rn"'));
  assert.match(run(app, gradle(app, LINE)), /llama\.rn -DCMAKE_PROJECT_INCLUDE=/);
});

test('without Python, Gradle stops before any task', () => {
  const app = newApp('npm');
  assert.match(fails(app, gradle(app, LINE), withPrograms('no-python')), /problem occurred configuring[^]*llama\.rn built from source, which needs Python 3/);
});

test('a line that comes too late is an error', () => {
  const app = newApp('npm');
  const command = gradle(app, '');
  const root = `${app}/android/build.gradle`;
  write(root, `${read(root)}\nevaluationDependsOn(':llama.rn')\n${LINE}`);
  assert.match(fails(app, command), /too late for llama\.rn\. Move its line to android\/settings\.gradle/);
});
