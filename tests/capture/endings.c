/* Calls work() 1,000 times, and then ends as its argument says. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct Thing { int value; };

int work(int n) { return n + 1; }
int look(struct Thing *thing, const char *text) { return 0; }
void fall(void) { *(volatile int *) 8 = 1; }
int deep(int n) { volatile char room[512]; return deep(n + 1) + room[0]; }
void last(void) { work(-1); }

void *worker(void *unused) {
    for (int i = 0; i < 50000; i++) work(i);
    return 0;
}

int main(int argc, char **argv) {
    const char *how = argv[1];
    if (!strcmp(how, "serve")) {
        puts("ready"), fflush(stdout);
        for (int i = 0; getchar() == 'w'; i++) work(i), puts("done"), fflush(stdout);
        return 5;
    }
    for (int i = 0; i < 1000; i++) work(i);
    if (!strcmp(how, "_exit")) _exit(3);
    if (!strcmp(how, "atexit")) atexit(last);
    if (!strcmp(how, "abort")) abort();
    if (!strcmp(how, "fall")) fall();
    if (!strcmp(how, "overflow")) deep(0);
    if (!strcmp(how, "kill")) raise(SIGKILL);
    if (!strcmp(how, "exec")) execlp("true", "true", NULL);
    if (!strcmp(how, "wait")) printf("%d\n", getpid()), fflush(stdout), pause();
    if (!strcmp(how, "wild")) look((struct Thing *) 16, (char *) 24), look(0, 0);
    if (!strcmp(how, "fork")) {
        if (!fork()) work(-5), exit(9);
        wait(0), work(1000);
    }
    if (!strcmp(how, "threads")) {
        pthread_t threads[3];
        for (int i = 0; i < 3; i++) pthread_create(&threads[i], 0, worker, 0);
        for (int i = 0; i < 3; i++) pthread_join(threads[i], 0);
    }
    for (int i = 0; i < 2 && !strcmp(how, "plugin"); i++) {
        void *plugin = dlopen(argv[2], RTLD_NOW);
        ((int (*)(int)) dlsym(plugin, "roll"))(6);
        dlclose(plugin);
    }
    return 0;
}
