/* A step of a chain, which lasts the milliseconds given. Its first and last acts read the clock. */

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static void stamp(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    dprintf(STDOUT_FILENO, "%ld.%09ld\n", now.tv_sec, now.tv_nsec);
}

int main(int count, char **words) {
    stamp();
    if (atoi(words[1]))
        usleep(atoi(words[1]) * 1000);
    stamp();
    _exit(0);
}
