// The C code that hands the consumer's own backends to our registry. A prebuilt library cannot see their defines.

/** In the order in which ggml lists them. The CPU comes last. */
const BACKENDS = ['cuda', 'metal', 'vulkan', 'webgpu', 'opencl', 'hexagon', 'blas', 'rpc'];

/**
 * It may be compiled once, or be included in every file.
 * @param {import('./release').Release} release
 * @param {boolean} [withBlas] Without it, the products that the BLAS backend would take run on our kernels.
 * @returns {string}
 */
function registration({ prefix, hasDevices }, withBlas = true) {
  if (!hasDevices) {
    // Such a release's whisper.cpp starts its backend itself.
    return '// Written by rggml.\n';
  }
  /** @type {(line: (name: string) => string) => string} */
  const each = (line) => BACKENDS.filter((backend) => withBlas || backend !== 'blas').map((backend) => {
    const macro = `${prefix}ggml_use_${backend}`.toUpperCase();
    return `#ifdef ${macro}\n${line(`${prefix}ggml_backend_${backend}_reg`)}\n#endif`;
  }).join('\n');
  return `// Written by rggml.
#ifndef __ASSEMBLER__
#ifdef __cplusplus
extern "C" {
#endif
struct ${prefix}ggml_backend_reg;
void ${prefix}rggml_backend_add_builtin(struct ${prefix}ggml_backend_reg *(*)(void));
${each((name) => `struct ${prefix}ggml_backend_reg *${name}(void);`)}
__attribute__((constructor(101))) static void rggml_add_backends(void) {
${each((name) => `    ${prefix}rggml_backend_add_builtin(${name});`)}
}
#ifdef __cplusplus
}
#endif
#endif
`;
}

module.exports = { registration };
