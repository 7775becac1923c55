/* For LD_PRELOAD: each flush takes 30 ms more, and a process's flushes wait for each other.
   Each adds a byte to the file named by FLUSHES, which shows that this was in the way. */

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static pthread_mutex_t disk = PTHREAD_MUTEX_INITIALIZER;

static int slowly(long call, int descriptor) {
    int count = open(getenv("FLUSHES"), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    write(count, "x", 1);
    close(count);
    pthread_mutex_lock(&disk);
    usleep(30000);
    pthread_mutex_unlock(&disk);
    return syscall(call, descriptor);
}

int fsync(int descriptor) { return slowly(SYS_fsync, descriptor); }

int fdatasync(int descriptor) { return slowly(SYS_fdatasync, descriptor); }
