/* A program for the emulated phone: `probe print WORD...`, `probe fail`, `probe crash`, `probe abort` or `probe wait`. */

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (strcmp(argv[1], "fail") == 0) {
        fputs("WARNING: linker: unused DT entry\nno such tensor\n", stderr);
        return 3;
    }
    if (strcmp(argv[1], "crash") == 0) {
        raise(SIGKILL);
    }
    if (strcmp(argv[1], "abort") == 0) {
        raise(SIGABRT);
    }
    if (strcmp(argv[1], "wait") == 0) {
        sleep(120);
    }
    for (int word = 2; word < argc; word++) {
        puts(argv[word]);
    }
    return 0;
}
