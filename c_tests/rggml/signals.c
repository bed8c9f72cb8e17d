// The app's signals never land on a worker, but a worker's crash reaches the app's handler.
#include "each_thread.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>

static const int crashes[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGABRT};

static bool is_crash(int number) {
    for (size_t i = 0; i < COUNT_OF(crashes); i++) {
        if (crashes[i] == number) {
            return true;
        }
    }
    return false;
}

static sigset_t own_mask(void) {
    sigset_t mask;
    CHECK(sigemptyset(&mask) == 0 && pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0);
    return mask;
}

static void check_asynchronous_are_blocked(void) {
    const sigset_t mask = own_mask();
    for (int number = 1; number <= SIGRTMAX; number++) {
        const bool is_the_systems = number == SIGKILL || number == SIGSTOP || (number > SIGSYS && number < SIGRTMIN);
        CHECK(is_the_systems || is_crash(number) || sigismember(&mask, number));
    }
}

static int threads_started;

// A thread starts with its parent's mask, so this is the mask of its first instruction.
int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*body)(void *), void *argument) {
    check_asynchronous_are_blocked();
    threads_started++;
    return ((__typeof__(&pthread_create))dlsym(RTLD_NEXT, "pthread_create"))(id, attributes, body, argument);
}

static sigset_t callers_mask;

static void check_masks(enum role role) {
    const sigset_t mask = own_mask();
    if (role == WORKER) {
        check_asynchronous_are_blocked();
    }
    for (int number = 1; number <= SIGRTMAX; number++) {
        CHECK(role == CALLER ? sigismember(&mask, number) == sigismember(&callers_mask, number)
                             : !(is_crash(number) && sigismember(&mask, number)));
    }
}

static void block(int number) {
    sigset_t set;
    CHECK(sigemptyset(&set) == 0 && sigaddset(&set, number) == 0 && pthread_sigmask(SIG_BLOCK, &set, NULL) == 0);
}

static void sigwait_gets_the_signal(void) {
    block(SIGUSR2);
    block(SIGRTMAX);
    callers_mask = own_mask();
    ggml_backend_t cpu = ggml_backend_cpu_init();
    on_each_thread(cpu, check_masks);
    CHECK(threads_started == 1);

    block(SIGTERM);
    const sigset_t awaited = own_mask();
    int number;
    CHECK(kill(getpid(), SIGTERM) == 0 && sigwait(&awaited, &number) == 0 && number == SIGTERM);
    ggml_backend_free(cpu);
}

static volatile char *forbidden;
static volatile sig_atomic_t crashes_handled;

static void allow_the_write(int number) {
    crashes_handled += number == SIGSEGV;
    mprotect((void *)forbidden, 1, PROT_WRITE);
}

static void crash_on_worker(enum role role) {
    check_masks(role);
    if (role == WORKER) {
        *forbidden = 1;
    }
}

static void a_crash_is_handled_though_the_caller_blocks_everything(void) {
    forbidden = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(forbidden != MAP_FAILED && sigaction(SIGSEGV, &(struct sigaction){.sa_handler = allow_the_write}, NULL) == 0);
    sigset_t all;
    CHECK(sigfillset(&all) == 0 && sigdelset(&all, SIGALRM) == 0 && pthread_sigmask(SIG_BLOCK, &all, NULL) == 0);
    callers_mask = own_mask();
    ggml_backend_t cpu = ggml_backend_cpu_init();
    on_each_thread(cpu, crash_on_worker);
    CHECK(threads_started == 2 && crashes_handled == 1);
    ggml_backend_free(cpu);
}

int main(void) {
    alarm(300);
    sigwait_gets_the_signal();
    a_crash_is_handled_though_the_caller_blocks_everything();
}
