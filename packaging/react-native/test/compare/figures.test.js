const assert = require('node:assert/strict');
const { test } = require('node:test');
const { APP, PACKAGE, scratch, write } = require('./command');
const { findConsumer } = require(`${PACKAGE}/compare/app`);
const { divergence } = require(`${PACKAGE}/compare/divergence`);
const { phoneFlags } = require(`${PACKAGE}/compare/flags`);
const { readModel } = require(`${PACKAGE}/compare/model`);
const { Progress } = require(`${PACKAGE}/compare/progress`);
const { judge } = require(`${PACKAGE}/compare/report`);

test('the divergence has its textbook value', () => {
  const coins = Float32Array.of(3, 3, -Infinity, 900, 901, -Infinity);
  const { mean, worst, sameBest } = divergence(coins, Float32Array.of(0, Math.log(9), -Infinity, 0, 1, -Infinity), 2);
  const expected = 0.5 * Math.log(0.5 / 0.9) + 0.5 * Math.log(0.5 / 0.1);
  assert.ok(Math.abs(worst - expected) < 1e-6 && Math.abs(mean - expected / 2) < 1e-6, `${mean}, ${worst}`);
  assert.equal(sameBest, 1);
});

test('a library wins only when the ranges of three runs are apart', () => {
  assert.deepEqual(judge([10, 8, 9, 100], [19, 19, 19, 19]).c, { median: 9.5, min: 8, max: 100, runs: [10, 8, 9, 100] });
  assert.equal(judge([1, 2, 3], [4, 5, 6]).ratio, 2.5);
  assert.equal(judge([1, 2, 3], [4, 5, 6], true).verdict, 'better');
  assert.equal(judge([1, 2, 3], [4, 5, 6], false).verdict, 'worse');
  assert.equal(judge([1, 2, 4.5], [4, 5, 6], true).verdict, 'unclear');
  assert.equal(judge([1, 2], [4, 5], true).verdict, 'unclear');
});

test("the flags are those of the library that the package's loader picks", () => {
  const [llama, whisper] = ['llama', 'whisper'].map((engine) => findConsumer(APP, engine));
  for (const [features, ...expected] of [
    ['asimd', 'armv8-a', 'armv8-a'],
    ['fphp', 'armv8.2-a', 'armv8.2-a+fp16'],
    ['fphp asimddp', 'armv8.2-a+dotprod', 'armv8.2-a+fp16'],
    ['fphp i8mm', 'armv8.2-a+i8mm', 'armv8.2-a+fp16'],
    ['fphp asimddp i8mm', 'armv8.2-a+dotprod+i8mm', 'armv8.2-a+fp16'],
  ]) {
    const found = [llama, whisper].map((consumer) => phoneFlags(consumer, 'arm64-v8a', features.split(' '))[0]);
    assert.deepEqual(found, expected.map((march) => `-march=${march}`));
  }
  assert.equal(phoneFlags(llama, 'x86_64', []).join(' '), '-march=x86-64 -mtune=generic -msse4.2 -mpopcnt '
    + '-fvectorize -ffp-model=fast -fno-finite-math-only -flto -O3 -ffunction-sections -fdata-sections');
  assert.throws(() => phoneFlags({ folder: scratch(), title: 'llama.rn 9' }, 'arm64-v8a', []), /llama.rn 9 name no library/);
});

test('every part of a split model is needed, under a name that llama.cpp can follow', () => {
  const folder = scratch();
  const first = write(`${folder}/big one-00001-of-00002.gguf`, 'GGUF');
  assert.throws(() => readModel(first), /Cannot read the model .*00002-of-00002/);
  write(`${folder}/big one-00002-of-00002.gguf`, 'GGUF..');
  const { parts, bytes } = readModel(first);
  assert.deepEqual([bytes, ...parts.map(({ plainName }) => plainName)], [10, 'model-00001-of-00002.gguf', 'model-00002-of-00002.gguf']);
});

test('a terminal gets a bar that fits on one line', () => {
  const drawn = [];
  const progress = new Progress({ isTTY: true, columns: 30, write: (line) => drawn.push(line), cursorTo() {}, clearLine() {} });
  progress.begin('Run 1 of 10');
  progress.show(0.5);
  progress.clear();
  assert.deepEqual(drawn, ['[--------------------] Run 1 ', '[##########----------] Run 1 ', '']);
});
