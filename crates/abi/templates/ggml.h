// Contexts, tensors, the ops that combine them, and graphs of ops.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

@CONSTANTS@

// The alignment of everything in a context.
#if UINTPTR_MAX == UINT32_MAX
#define GGML_MEM_ALIGN 4
#else
#define GGML_MEM_ALIGN 16
#endif

// As a custom op's number of tasks: one for each thread.
#define GGML_N_TASKS_MAX (-1)

#ifdef GGML_SHARED
#define GGML_API __attribute__((visibility("default"))) extern
#else
#define GGML_API extern
#endif

#define GGML_NORETURN __attribute__((noreturn))
#define GGML_RESTRICT __restrict__
#define GGML_ATTRIBUTE_FORMAT(text, arguments) __attribute__((format(printf, text, arguments)))
#define GGML_DEPRECATED(declaration, advice) declaration __attribute__((deprecated(advice)))

#define GGML_UNUSED(value) (void)(value)
#define GGML_UNUSED_VARS(...) ((void)sizeof((__VA_ARGS__, 0)))

// Rounds `size` up to a multiple of `alignment`, which is a power of two.
#define GGML_PAD(size, alignment) (((size) + (alignment) - 1) & ~((alignment) - 1))

@GENERATION@

#ifdef NDEBUG
#define GGML_UNREACHABLE() __builtin_unreachable()
#else
#define GGML_UNREACHABLE() do { GGML_ASSERT(!"reached the unreachable"); __builtin_unreachable(); } while (0)
#endif

// GGML_TENSOR_LOCALS(int64_t, ne0, t, ne) declares ne00 to ne03 from t->ne, or as zeros if t is NULL.
#define RGGML_LOCAL(T, name, t, field, i) const T name##i = (t) ? (t)->field[i] : 0; (void)name##i;
#define GGML_TENSOR_LOCALS_1(T, name, t, field) RGGML_LOCAL(T, name, t, field, 0)
#define GGML_TENSOR_LOCALS_2(T, name, t, field) GGML_TENSOR_LOCALS_1(T, name, t, field) RGGML_LOCAL(T, name, t, field, 1)
#define GGML_TENSOR_LOCALS_3(T, name, t, field) GGML_TENSOR_LOCALS_2(T, name, t, field) RGGML_LOCAL(T, name, t, field, 2)
#define GGML_TENSOR_LOCALS(T, name, t, field) GGML_TENSOR_LOCALS_3(T, name, t, field) RGGML_LOCAL(T, name, t, field, 3)

// The shapes and strides of the variables src0, src1, src2 and dst.
#define RGGML_LAYOUT(i, t) GGML_TENSOR_LOCALS(int64_t, ne##i, t, ne) GGML_TENSOR_LOCALS(size_t, nb##i, t, nb)
#define GGML_TENSOR_UNARY_OP_LOCALS RGGML_LAYOUT(0, src0) RGGML_LAYOUT(, dst)
#define GGML_TENSOR_BINARY_OP_LOCALS01 RGGML_LAYOUT(0, src0) RGGML_LAYOUT(1, src1)
#define GGML_TENSOR_BINARY_OP_LOCALS GGML_TENSOR_BINARY_OP_LOCALS01 RGGML_LAYOUT(, dst)
#define GGML_TENSOR_TERNARY_OP_LOCALS GGML_TENSOR_BINARY_OP_LOCALS RGGML_LAYOUT(2, src2)

@DECLARATIONS@

static const size_t GGML_TENSOR_SIZE = sizeof(struct ggml_tensor);
