const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { APP, LLAMA_KEYS, PACKAGE, SLOW, WHISPER_KEYS, checkReport, compare, failsWith, model, scratch, succeeds, until } = require('./command');

// The C library's threads spin, so with two it crawls on a busy machine.
const QUICK = ['--host', '--threads', '1', '--frames', '64', '--prompt-tokens', '32', '--tokens', '8'];

test('a whisper model runs on each library in turn, and the app stays as it is', async () => {
  const before = fs.readdirSync(APP, { recursive: true });
  const json = await succeeds(compare([...QUICK, '--model', model('WHISPER'), '--runs', '3', '--json']));
  const report = JSON.parse(json);
  checkReport(report, WHISPER_KEYS, 1e-3);
  assert.deepEqual(report.order, ['c', 'rggml', 'rggml', 'c', 'c', 'rggml']);
  assert.equal(report.package, 'whisper.rn 0.7.4');
  assert.ok(report.results.peakMB.c.min > report.model.bytes / 1e6);
  assert.doesNotMatch(json, /\//);
  assert.deepEqual(fs.readdirSync(APP, { recursive: true }), before);
});

test('the table has the device, the instruction set and the spread', async () => {
  const table = await succeeds(compare([...QUICK, '--model', model('WHISPER'), '--runs', '1'], { RGGML_ISA: 'portable' }));
  assert.match(table, /^Device .*Linux.* cores\nC ggml +-O3 -march=native\nrggml .*instruction set portable$/m);
  assert.match(table, /^Logits +KL divergence \d.* of 16$/m);
  assert.match(table, /^Encoder, ms( +[\d.]+ \([\d.]+ to [\d.]+\)){2} +[\d.]+ +unclear$/m);
});

test('a model that is cut off fails with the cause', async () => {
  await failsWith(compare([...QUICK, '--model', model('WHISPER', 1e6)]), /The run on the C ggml failed: .*not all tensors loaded/);
});

test('Ctrl-C ends a pause, and leaves no temporary file', async () => {
  const TMPDIR = scratch();
  const running = compare([...QUICK, '--model', model('WHISPER'), '--pause', '3600'], { TMPDIR });
  await until(() => running.printed('Cooling for 3600 s'), 600);
  running.pressControlC();
  await failsWith(running, /Stopped\.$/, 130);
  assert.deepEqual(fs.readdirSync(TMPDIR), []);
});

test('a GGUF model runs, and the C library has a second copy of its weights', SLOW, async () => {
  const report = JSON.parse(await succeeds(compare([...QUICK, '--model', model('LLAMA'), '--runs', '3', '--json'])));
  checkReport(report, LLAMA_KEYS, 0.02);
  assert.equal(report.results.anonymousMB.verdict, 'better');
  await failsWith(compare([...QUICK, '--model', model('LLAMA', 3e7)]), /The run on the C ggml failed: .*corrupted or incomplete/);
});

test('rggml is built from source if the package has no library, as on a Mac', SLOW, async (context) => {
  fs.renameSync(`${PACKAGE}/prebuilt`, `${PACKAGE}/hidden`);
  context.after(() => fs.renameSync(`${PACKAGE}/hidden`, `${PACKAGE}/prebuilt`));
  const words = [...QUICK, '--model', model('WHISPER'), '--runs', '1', '--frames', '8', '--tokens', '1', '--json'];
  await failsWith(compare(words, { RUSTC: 'absent-rustc' }), /Install Rust/);
  const unoptimised = { CARGO_PROFILE_RELEASE_OPT_LEVEL: '0', CARGO_PROFILE_RELEASE_LTO: 'off' };
  checkReport(JSON.parse(await succeeds(compare(words, unoptimised))), WHISPER_KEYS, 1e-3);
});
