// Reaches a kernel in each way that its arguments name. It builds for any arch.
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined(__aarch64__)
#define WORK ".inst 0x4e829420"  // sdot
#define LOAD "ldr q0, [%0]"
#else
#define WORK "pmulld %%xmm1, %%xmm0"
#define LOAD "movups (%0), %%xmm0"
#endif

#define KERNEL(name, code) \
  __attribute__((noipa)) void *name(void *data) { \
    __asm__ volatile(code : : "r"(data) : "memory"); \
    return data; \
  }

#ifdef PLUGIN
KERNEL(in_constructor, WORK)
KERNEL(in_plugin, WORK)
KERNEL(idle_in_plugin, WORK)
__attribute__((constructor)) static void construct(void) {
  in_constructor(NULL);
  // A tail call would make this a stub, and so a kernel.
  __asm__ volatile("");
}
#else
KERNEL(in_main, WORK)
KERNEL(in_thread, WORK)
KERNEL(in_child, WORK)
KERNEL(in_background, WORK)
KERNEL(idle, WORK)
KERNEL(after_fault, LOAD "\n" WORK)
KERNEL(foreign, FOREIGN)
#ifdef TWO_FEATURES
KERNEL(half_done, WORK "\n test %0, %0\n jz 1f\n aesenc %%xmm1, %%xmm0\n1:")
#endif

static sigjmp_buf recovery;
static void recover(int number) { siglongjmp(recovery, number); }

static void survive(int number, void *(*kernel)(void *)) {
  signal(number, recover);
  int caught = sigsetjmp(recovery, 1);
  if (!caught) kernel(NULL);
  printf("caught %d\n", caught);
}

static void *trap(void *data) {
#ifdef __x86_64__
  __asm__ volatile("int3");
#elif defined(__aarch64__)
  __asm__ volatile("brk #0");
#endif
  return data;
}

static void threads(void) {
  pthread_t all[8];
  for (int i = 0; i < 8; i++) pthread_create(&all[i], NULL, in_thread, NULL);
  for (int i = 0; i < 8; i++) pthread_join(all[i], NULL);
}

static void *linger(void *data) {
  pause();
  return data;
}

static void plugin(void) {
#ifndef STATIC
  for (int round = 0; round < 2; round++) {
    void *library = dlopen("./plugin.so", RTLD_NOW);
    if (round == 1) ((void *(*)(void *))dlsym(library, "in_plugin"))(NULL);
    dlclose(library);
  }
#endif
}

static void background(void) {
  if (fork()) return;
  close(1);
  close(2);
  for (int tries = 0; access("go", F_OK) && tries < 6000; tries++) usleep(10000);
  in_background(NULL);
  fclose(fopen("survived", "w"));
  _exit(0);
}

int main(int count, char **words) {
  setvbuf(stdout, NULL, _IONBF, 0);
  pthread_t thread;
  for (int i = 1; i < count; i++) {
#define ON(word) if (!strcmp(words[i], word))
    ON("main") in_main(NULL);
#ifdef TWO_FEATURES
    ON("half") half_done(NULL);
    ON("whole") half_done(words);
#endif
    ON("threads") threads();
    ON("linger") pthread_create(&thread, NULL, linger, NULL);
    ON("fork") {
      if (!fork()) _exit(in_child(NULL) != NULL);
      wait(NULL);
    }
    ON("exec") execv(words[0], words + i);
    ON("plugin") plugin();
    ON("background") background();
    ON("trap") survive(SIGTRAP, trap);
    ON("foreign") survive(SIGILL, foreign);
    ON("fault") survive(SIGSEGV, after_fault);
    ON("leak") printf("%d\n", in_main(malloc(64)) != NULL);
    ON("close") for (int file = 3; file < 16; file++) close(file);
    ON("term") raise(SIGTERM);
    ON("realtime") raise(SIGRTMIN + 2);
    ON("fail") return 7;
  }
  return 0;
}
#endif
