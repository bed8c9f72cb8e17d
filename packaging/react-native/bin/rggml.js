#!/usr/bin/env node

const { doctor } = require('../lib/doctor');

const USAGE = `usage: npx rggml doctor [FILE...]

In an app's folder, says which of llama.rn and whisper.rn it has, their ABIs, whether rggml is swapped in, and what its
Android builds hold. With files (libraries, programs, APKs, AABs, AARs or IPAs), says which ggml each holds.`;

const [command, ...files] = process.argv.slice(2);
if (process.argv.some((word) => word === '--help' || word === '-h')) {
  console.log(USAGE);
} else if (command === 'doctor') {
  doctor(process.cwd(), files).then((isWell) => {
    process.exitCode = isWell ? 0 : 1;
  });
} else {
  console.error(USAGE);
  process.exitCode = 2;
}
