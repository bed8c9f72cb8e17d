// Stands in for adb and for an arm64 phone, whose programs QEMU runs. TEST_PHONE is the folder that sdk.js sets up.
//
// It keeps the rules of adb's client and daemon that could break a caller:
// - The words after `shell` are joined with no quoting, and read by mksh with only toybox's commands.
// - The status is the shell's, 128 more than a fatal signal, or 255 if the connection is lost.
// - When the client goes, the shell alone gets SIGHUP, and its input is closed.
// - As from Windows, a pushed file is not executable, and a shell's output has CRLF line ends.

const { spawn } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const phone = String(process.env.TEST_PHONE);
const { devices, cpu, freeBytes = Infinity } = JSON.parse(fs.readFileSync(`${phone}/state.json`, 'utf8'));
const isUnplugged = () => fs.existsSync(`${phone}/unplugged`);

/** @type {(text: string) => string} */
const onPhone = (text) => text.replace(/\/data\/local\/tmp|\/proc\/cpuinfo/g, `${phone}$&`);

/** @type {(message: string, stream?: NodeJS.WriteStream) => never} */
function fail(message, stream = process.stderr) {
  stream.write(`adb: ${message}\n`);
  process.exit(1);
}

/** @type {(serial: string | undefined) => void} */
function connect(serial) {
  const states = Object.entries(isUnplugged() ? {} : devices).filter(([name]) => !serial || name === serial).map(([, state]) => state);
  if (states.length === 0) {
    fail(serial ? `device '${serial}' not found` : 'no devices/emulators found');
  } else if (states.length > 1) {
    fail('more than one device/emulator');
  } else if (states[0] !== 'device') {
    fail(`device ${states[0]}`);
  }
}

/** @type {(...words: string[]) => void} */
function shell(...words) {
  const child = spawn(`${phone}/bin/sh`, ['-c', onPhone(words.join(' '))], { cwd: '/', env: { PATH: `${phone}/bin` }, detached: true });
  process.stdin.pipe(child.stdin).on('error', () => {});
  child.stdout.on('data', (bytes) => process.stdout.write(bytes.toString('latin1').replaceAll('\n', '\r\n'), 'latin1'));
  child.stderr.pipe(process.stderr);
  child.on('close', (code, signal) => process.exit(signal ? 128 + os.constants.signals[signal] : code));

  /** @type {(status: number) => never} */
  const hangUp = (status) => {
    child.kill('SIGHUP');
    process.exit(status);
  };
  ['SIGINT', 'SIGTERM'].forEach((name) => process.on(name, () => hangUp(128 + os.constants.signals[name])));
  setInterval(() => isUnplugged() && hangUp(255), 50);
}

/** @type {(from: string, to: string) => void} */
function push(from, to) {
  const bytes = fs.readFileSync(from);
  const refusal = !to.startsWith('/data/local/tmp/') ? 'Read-only file system' : bytes.length > freeBytes && 'No space left on device';
  if (refusal) {
    fail(`error: failed to copy '${from}' to '${to}': remote write failed: ${refusal}`, process.stdout);
  }
  fs.mkdirSync(path.dirname(onPhone(to)), { recursive: true });
  const isArm64Program = bytes.toString('latin1', 1, 4) === 'ELF' && bytes.readUInt16LE(18) === 183;
  if (isArm64Program) {
    const program = path.join(fs.mkdtempSync(`${phone}/program-`), 'program');
    fs.writeFileSync(program, bytes, { mode: 0o755 });
    const script = `#!${phone}/bin/sh\nexec qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu ${cpu} ${program} "$@"\n`;
    fs.writeFileSync(onPhone(to), script, { mode: 0o666 });
  } else {
    fs.writeFileSync(onPhone(to), bytes, { mode: 0o666 });
  }
  console.log(`${from}: 1 file pushed, 0 skipped.`);
}

const words = process.argv.slice(2);
const serial = words[0] === '-s' ? words.splice(0, 2)[1] : process.env.ANDROID_SERIAL;
const [command, ...rest] = words;
if (command === 'devices') {
  console.error('* daemon not running; starting now at tcp:5037\n* daemon started successfully');
  console.log(['List of devices attached', ...Object.entries(devices).map((device) => device.join('\t')), '', ''].join('\r\n'));
} else {
  connect(serial);
  const pull = (/** @type {string} */ from, /** @type {string} */ to) => fs.copyFileSync(onPhone(from), to);
  ({ shell, push, pull }[command] ?? fail(`unknown command ${command}`))(...rest);
}
