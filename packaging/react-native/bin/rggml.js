#!/usr/bin/env node

const { USAGE: COMPARE_USAGE, compare } = require('../compare');
const { doctor } = require('../lib/doctor');

const DOCTOR_USAGE = `usage: npx rggml doctor [FILE...]

In an app's folder, says which of llama.rn and whisper.rn it has, their ABIs, whether rggml is swapped in, and what its
Android builds hold. With files (libraries, programs, APKs, AABs, AARs or IPAs), says which ggml each holds.`;

const USAGES = new Map([['doctor', DOCTOR_USAGE], ['compare', COMPARE_USAGE]]);

const [command, ...words] = process.argv.slice(2);
const usage = USAGES.get(command) ?? [...USAGES.values()].join('\n\n');
if (process.argv.some((word) => word === '--help' || word === '-h')) {
  console.log(usage);
} else if (command === 'doctor') {
  doctor(process.cwd(), words).then((isWell) => {
    process.exitCode = isWell ? 0 : 1;
  });
} else if (command === 'compare') {
  compare(process.cwd(), words).then((status) => {
    process.exitCode = status;
  });
} else {
  console.error(usage);
  process.exitCode = 2;
}
