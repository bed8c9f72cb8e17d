const assert = require('node:assert/strict');
const { execFileSync, spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const { test } = require('node:test');
const { APP, LLAMA_KEYS, PACKAGE, SLOW, WHISPER_KEYS, checkReport, compare, failsWith, model, scratch, succeeds, until } = require('./command');
const { NDK, newPhone } = require('./sdk');
const { openPhone } = require(`${PACKAGE}/compare/phone`);
const { cause } = require(`${PACKAGE}/compare/programs`);

const PROBE = `${scratch()}/it's a "probe"`;
execFileSync('aarch64-linux-gnu-gcc', ['-Wall', '-Wextra', '-Werror', `${__dirname}/probe.c`, '-o', PROBE]);

const QUICK = ['--threads', '1', '--frames', '8', '--prompt-tokens', '4', '--tokens', '2', '--runs', '1', '--pause', '0'];

/** @type {(phone: ReturnType<newPhone>) => NodeJS.ProcessEnv} */
const withAdb = ({ env }) => ({ ...env, PATH: `${env.ANDROID_HOME}/platform-tools` });

/**
 * Puts the probe on a new phone, through the command's own code.
 * @param {import('node:test').TestContext} context
 * @param {Parameters<newPhone>[0]} [state]
 */
async function open(context, state) {
  const [phone, stop] = [newPhone(state), new AbortController()];
  const ndk = `${phone.env.ANDROID_HOME}/ndk/${NDK}`;
  const device = await openPhone({ serial: 'R5CT1', ndk }, { app: APP, env: withAdb(phone), signal: stop.signal });
  context.after(device.close);
  return { phone, stop, device, probe: await device.put(PROBE, 'probe') };
}

test('words and binary output arrive as they are, on the chosen phone', async (context) => {
  const { phone, device, probe } = await open(context, { devices: { OTHER: 'unauthorized', R5CT1: 'device' } });
  const description = { name: 'QEMU Phone 1', chip: 'cortex-a76', system: 'Android 15', architecture: 'arm64-v8a', cores: 2, ndk: NDK };
  assert.deepEqual(device.description, description);
  const [words, output] = [['two  words', `it's "so"`, '$HOME `id` *; exit \\', '', 'é\r'], `${scratch()}/the output`];
  assert.equal((await device.run([probe, 'print', ...words], output)).status, 0);
  assert.equal(fs.readFileSync(output, 'utf8'), `${words.join('\n')}\n`);

  assert.equal(cause(await device.run([probe, 'fail'], output)), 'no such tensor');
  assert.match(cause(await device.run([probe, 'crash'])), /killed, probably for lack of memory/);
  assert.match(cause(await device.run([probe, 'abort'])), /it crashed with SIGABRT$/);
  assert.deepEqual(phone.files(), ['rggml-compare']);
  assert.equal(await device.close(), undefined);
  assert.deepEqual(phone.files(), []);
});

test('a full phone is named, and cleaned', async (context) => {
  const { phone, device } = await open(context, { freeBytes: 1e6 });
  await assert.rejects(device.put(model('WHISPER'), 'model'), /Cannot copy .* to the phone: .*No space left on device/);
  await device.close();
  assert.deepEqual(phone.files(), []);
});

test('stopping ends the program on the phone, and removes the files', async (context) => {
  const { phone, stop, device, probe } = await open(context);
  const running = device.run([probe, 'wait'], `${scratch()}/output`);
  await until(phone.isRunning);
  stop.abort();
  await assert.rejects(running);
  await device.close();
  assert.deepEqual(phone.files(), []);
  await until(() => !phone.isRunning());
});

test('a phone that is unplugged cleans up by itself', async (context) => {
  const { phone, device, probe } = await open(context);
  const running = device.run([probe, 'wait']);
  await until(phone.isRunning);
  phone.unplug();
  await assert.rejects(running, /connection to the phone was lost/);
  await until(() => !phone.isRunning() && phone.files().length === 0);
  assert.match(await device.close(), /If \/data\/local\/tmp\/rggml-compare is still on the phone/);
});

test('so does one whose computer kills the command', async () => {
  const phone = newPhone();
  const script = `const [, module, app, probe] = process.argv;
    require(module).openPhone({}, { app }).then((device) => device.put(probe, 'probe')).then(console.log);`;
  const command = spawn(process.execPath, ['--eval', script, `${PACKAGE}/compare/phone`, APP, PROBE], { env: withAdb(phone) });
  await once(command.stdout, 'data');
  assert.deepEqual(phone.files(), ['rggml-compare']);
  command.kill('SIGKILL');
  await until(() => phone.files().length === 0);
});

for (const [engine, cpu, march, instructionSet, keys, limit] of [
  ['WHISPER', 'cortex-a76', 'armv8.2-a+fp16', 'dotprod', WHISPER_KEYS, 0.01],
  ['LLAMA', 'max,sve=off', 'armv8.2-a+dotprod+i8mm', 'bf16', LLAMA_KEYS, 0.05],
]) {
  test(`a ${engine.toLowerCase()} model is compared on ${cpu}`, SLOW, async () => {
    const phone = newPhone({ cpu });
    const report = JSON.parse(await succeeds(compare([...QUICK, '--model', model(engine), '--json'], phone.env)));
    checkReport(report, keys, limit);
    assert.deepEqual([report.libraries.c.flags[0], report.libraries.rggml.instructionSet], [`-march=${march}`, instructionSet]);
    assert.match(report.libraries.c.features, engine === 'LLAMA' ? /MATMUL_INT8 = 1/ : /FP16_VA = 1/);
    assert.deepEqual(phone.files(), []);
  });
}

test('a failed run and Ctrl-C leave nothing on the phone', SLOW, async () => {
  const phone = newPhone();
  await failsWith(compare([...QUICK, '--model', model('WHISPER', 1e6)], phone.env), /The run on the C ggml failed: .*not all tensors/);
  assert.deepEqual(phone.files(), []);

  const running = compare([...QUICK, '--model', model('WHISPER'), '--frames', '1500'], phone.env);
  await until(() => running.printed('Comparing') && phone.isRunning(), 600);
  running.pressControlC();
  await failsWith(running, /Stopped\.$/, 130);
  assert.deepEqual(phone.files(), []);
  await until(() => !phone.isRunning());
});
