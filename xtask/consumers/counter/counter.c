// Watches an ARM program that has one thread. Its calls of getppid begin and end each phase.
//
// Phase N goes to the file $COUNTER_FOLDER/N: the number of instructions in 64 bits, and then samples from all over it,
// each WINDOW instructions in the order in which they ran. Blocks of Thumb code are counted, but not sampled.

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Distributions ship no header for these.
size_t qemu_plugin_tb_n_insns(const void *block);
void *qemu_plugin_tb_get_insn(const void *block, size_t index);
void *qemu_plugin_insn_haddr(const void *instruction);
size_t qemu_plugin_insn_size(const void *instruction);
uint64_t qemu_plugin_tb_vaddr(const void *block);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, void (*callback)(uint64_t, void *));
void qemu_plugin_register_vcpu_tb_exec_cb(void *block, void (*callback)(unsigned, void *), int flags, void *data);
void qemu_plugin_register_vcpu_syscall_ret_cb(uint64_t plugin, void (*callback)(uint64_t, unsigned, int64_t, int64_t));

int qemu_plugin_version = INTERFACE;

enum { GETPPID = IS_32_BIT ? 64 : 173, MAX_SAMPLES = 2048 };

struct block {
    size_t length;
    uint32_t instructions[];
};

static bool is_counting;
static int phase;
static unsigned seed;
static uint64_t count, period, next_start;
static uint32_t samples[MAX_SAMPLES][WINDOW];
static size_t whole_samples, filled;

// The length of a phase is not known in advance, so a full table is thinned out.
static void keep_every_other_sample(void) {
    whole_samples /= 2;
    period *= 2;
    for (size_t i = 1; i < whole_samples; i++) {
        memcpy(samples[i], samples[2 * i], sizeof samples[i]);
    }
}

static void on_run(unsigned cpu, void *data) {
    (void)cpu;
    const struct block *block = data;
    count += block->length;
    if (!is_counting || count < next_start) {
        return;
    }
    for (size_t i = 0; i < block->length && filled < WINDOW; i++) {
        samples[whole_samples][filled++] = block->instructions[i];
    }
    if (filled == WINDOW) {
        filled = 0;
        if (++whole_samples == MAX_SAMPLES) {
            keep_every_other_sample();
        }
        // Evenly spaced samples could keep step with a kernel's loops, and see only one part of them.
        next_start = whole_samples * period + (uint64_t)rand_r(&seed) % (period - WINDOW);
    }
}

static void on_run_of_thumb(unsigned cpu, void *length) {
    (void)cpu;
    count += (size_t)length;
}

// A short block can hide it, and then its samples are not instructions.
static bool is_thumb(const void *translated, size_t length) {
    bool has_sign = qemu_plugin_tb_vaddr(translated) % 4 != 0;
    for (size_t i = 0; i < length; i++) {
        has_sign |= qemu_plugin_insn_size(qemu_plugin_tb_get_insn(translated, i)) == 2;
    }
    return has_sign;
}

static void on_translation(uint64_t plugin, void *translated) {
    (void)plugin;
    const size_t length = qemu_plugin_tb_n_insns(translated);
    if (IS_32_BIT && is_thumb(translated, length)) {
        qemu_plugin_register_vcpu_tb_exec_cb(translated, on_run_of_thumb, 0, (void *)length);
        return;
    }
    struct block *block = malloc(sizeof *block + length * sizeof block->instructions[0]);
    block->length = length;
    for (size_t i = 0; i < length; i++) {
        memcpy(&block->instructions[i], qemu_plugin_insn_haddr(qemu_plugin_tb_get_insn(translated, i)), 4);
    }
    qemu_plugin_register_vcpu_tb_exec_cb(translated, on_run, 0, block);
}

static void write_phase(void) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%d", getenv("COUNTER_FOLDER"), phase++);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(&count, sizeof count, 1, file) != 1 ||
        fwrite(samples, sizeof samples[0], whole_samples, file) != whole_samples || fclose(file) != 0) {
        perror(path);
        exit(1);
    }
}

static void on_system_call(uint64_t plugin, unsigned cpu, int64_t number, int64_t result) {
    (void)plugin, (void)cpu, (void)result;
    if (number != GETPPID) {
        return;
    }
    if (is_counting) {
        write_phase();
    }
    is_counting = !is_counting;
    count = next_start = whole_samples = filled = 0;
    period = 2 * WINDOW;
}

int qemu_plugin_install(uint64_t plugin, const void *info, int argc, char **argv) {
    (void)info, (void)argc, (void)argv;
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
    qemu_plugin_register_vcpu_syscall_ret_cb(plugin, on_system_call);
    return getenv("COUNTER_FOLDER") == NULL;
}
