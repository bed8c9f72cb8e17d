// Refuses the build options of this release's ggml that rggml cannot honour.
// It declares nothing, so `-include` can put it before the release's own headers.
#pragma once

#ifdef GGML_QKK_64
#error "rggml does not support GGML_QKK_64 (--with-qkk_64): its K-quant blocks have 256 weights, not 64"
#endif

#if defined(GGML_USE_CUBLAS) || defined(GGML_USE_CLBLAST)
#error "rggml does not support GGML_USE_CUBLAS or GGML_USE_CLBLAST (--with-cublas, --with-clblast): they are part of ggml.c"
#endif
