// Tells which engine a model is for, before minutes are spent on building one.

const fs = require('node:fs');
const path = require('node:path');
const { Problem } = require('../lib/release');

/** llama.cpp finds the parts of a split model by the ends of their names. */
const PART = /-(\d{5})-of-(\d{5})\.gguf$/;

/**
 * @typedef {object} Model
 * @property {'llama' | 'whisper'} engine
 * @property {{file: string, plainName: string}[]} parts The engine is given the first. A copy may have the plain name.
 * @property {number} bytes
 */

/**
 * @param {string} file
 * @returns {{header: Buffer, bytes: number}}
 */
function inspect(file) {
  try {
    const header = Buffer.alloc(44);
    const handle = fs.openSync(file, 'r');
    fs.readSync(handle, header);
    fs.closeSync(handle);
    return { header, bytes: fs.statSync(file).size };
  } catch (error) {
    throw new Problem(`Cannot read the model ${file}: ${/** @type {Error} */ (error).message.split(',')[0]}.`);
  }
}

/**
 * Silero, Parakeet and the oldest language models start with the same four bytes, but not with whisper's sizes.
 * @param {Buffer} header
 * @returns {boolean}
 */
function isWhisper(header) {
  const [encoderWidth, decoderWidth, melBands] = [12, 28, 40].map((offset) => header.readInt32LE(offset));
  return header.toString('latin1', 0, 4) === 'lmgg' && encoderWidth === decoderWidth && [80, 128].includes(melBands);
}

/**
 * @param {string} given
 * @returns {Model}
 */
function readModel(given) {
  const file = path.resolve(given);
  const { header } = inspect(file);
  const isGguf = header.toString('latin1', 0, 4) === 'GGUF';
  if (!isGguf && !isWhisper(header)) {
    throw new Problem(`${file} is neither a GGUF file nor a whisper.cpp model.`);
  }
  const count = file.match(PART)?.[2];
  const parts = !count ? [{ file, plainName: 'model' }] : Array.from({ length: Number(count) || 1 }, (_, index) => {
    const end = `-${String(index + 1).padStart(5, '0')}-of-${count}.gguf`;
    return { file: file.replace(PART, end), plainName: `model${end}` };
  });
  return { engine: isGguf ? 'llama' : 'whisper', parts, bytes: parts.reduce((sum, part) => sum + inspect(part.file).bytes, 0) };
}

module.exports = { readModel };
