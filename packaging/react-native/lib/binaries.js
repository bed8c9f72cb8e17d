// Finds out which ggml a built library or app holds.

const fs = require('node:fs');
const path = require('node:path');
const StreamZip = require('node-stream-zip');

/** The CPU device's `RGGML_BUILD` feature. */
const OURS = /rggml \d[\w.+-]* for [a-z][a-z.-]*-[a-z]?\d+(\.\d+)*(-rc\.\d+)?(?=\0)/g;

/** A message that only the C library's core has. */
const THEIRS = "not enough space in the context's memory pool";

/**
 * @typedef {object} Finding
 * @property {string} file
 * @property {string[]} builds The builds of rggml in it.
 * @property {boolean} hasC
 */

/**
 * @param {string} file
 * @param {Buffer} bytes
 * @returns {Finding}
 */
function examine(file, bytes) {
  const builds = new Set();
  for (let at = bytes.indexOf('rggml '); at >= 0; at = bytes.indexOf('rggml ', at + 1)) {
    bytes.toString('latin1', at, at + 100).match(OURS)?.forEach((build) => builds.add(build));
  }
  return { file, builds: [...builds], hasC: bytes.includes(THEIRS) };
}

/**
 * @param {string} file A library, a program, or an APK, AAB, AAR or IPA.
 * @returns {Promise<Finding[]>} One for each part that holds a ggml.
 */
async function findGgml(file) {
  const findings = [];
  if (/\.(apk|aab|aar|ipa)$/i.test(file)) {
    const archive = new StreamZip.async({ file });
    // iOS programs and frameworks have no extension.
    const isCode = (/** @type {string} */ name) => ['.so', '.dylib', ''].includes(path.extname(name));
    const entries = Object.values(await archive.entries());
    try {
      for (const { name } of entries.filter((entry) => entry.isFile && isCode(entry.name))) {
        findings.push(examine(name, await archive.entryData(name)));
      }
    } finally {
      await archive.close();
    }
  } else {
    findings.push(examine(path.basename(file), fs.readFileSync(file)));
  }
  return findings.filter(({ builds, hasC }) => hasC || builds.length > 0);
}

module.exports = { findGgml };
