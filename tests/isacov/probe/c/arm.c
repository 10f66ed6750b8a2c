// Does what is special to AArch64, in each way that its arguments name.
#include <asm/hwcap.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <unistd.h>

__asm__(".arch armv9-a+sme");
#define KERNEL __attribute__((noipa))
#define READ(name) ({ unsigned long value; __asm__ volatile("mrs %0, " name : "=r"(value)); value; })
#define HAS(word, name) if (getauxval(AT_##word) & word##_##name) printf(#name " ")
#define FIELD(name, shift) printf("%lu ", READ("id_aa64" name "_el1") >> shift & 15)

static void *features(void *data) {
  HAS(HWCAP, AES); HAS(HWCAP, PMULL); HAS(HWCAP, SHA1); HAS(HWCAP, SHA2); HAS(HWCAP, CRC32);
  HAS(HWCAP, ATOMICS); HAS(HWCAP, FPHP); HAS(HWCAP, ASIMDHP); HAS(HWCAP, ASIMDRDM); HAS(HWCAP, JSCVT);
  HAS(HWCAP, FCMA); HAS(HWCAP, LRCPC); HAS(HWCAP, SHA3); HAS(HWCAP, SM3); HAS(HWCAP, SM4);
  HAS(HWCAP, ASIMDDP); HAS(HWCAP, SHA512); HAS(HWCAP, SVE); HAS(HWCAP, ASIMDFHM);
  HAS(HWCAP2, SVE2); HAS(HWCAP2, SVEAES); HAS(HWCAP2, SVEPMULL); HAS(HWCAP2, SVEBITPERM);
  HAS(HWCAP2, SVESHA3); HAS(HWCAP2, SVESM4); HAS(HWCAP2, SVEI8MM); HAS(HWCAP2, SVEF32MM);
  HAS(HWCAP2, SVEF64MM); HAS(HWCAP2, SVEBF16); HAS(HWCAP2, I8MM); HAS(HWCAP2, BF16);
  HAS(HWCAP2, SME); HAS(HWCAP2, SME_I16I64); HAS(HWCAP2, SME_F32F32); HAS(HWCAP2, SME_FA64);
  for (int shift = 4; shift < 52; shift += 4) FIELD("isar0", shift);
  FIELD("isar1", 12); FIELD("isar1", 16); FIELD("isar1", 44); FIELD("isar1", 52);
  FIELD("pfr0", 16); FIELD("pfr0", 20); FIELD("pfr0", 32); FIELD("pfr1", 24);
  printf("%lx %lx\n", READ("id_aa64zfr0_el1"), READ("id_aa64smfr0_el1"));
  return data;
}

// Returns how often the exclusive store failed. A branch parts it from its load.
KERNEL int exclusive(int *word) {
  int failures = -1, value, has_failed;
  __asm__ volatile("sdot v0.4s, v1.16b, v2.16b\n"
                   "1: add %w0, %w0, 1\n ldaxr %w1, [%3]\n cbnz %w1, 2f\n stlxr %w2, %w1, [%3]\n cbnz %w2, 1b\n2:"
                   : "+r"(failures), "=&r"(value), "=&r"(has_failed) : "r"(word) : "v0", "memory");
  return failures;
}

// It stops at a breakpoint in each block, with data in ZA and in the long registers.
KERNEL void streaming(float *row) {
  __asm__ volatile("smstart\n ptrue p0.s\n fmov z0.s, 3.0\n zero {za}\n b 1f\n"
                   "1: fmopa za0.s, p0/m, p0/m, z0.s, z0.s\n b 2f\n"
                   "2: fadd z0.s, z0.s, z0.s\n fmopa za0.s, p0/m, p0/m, z0.s, z0.s\n b 3f\n"
                   "3: mov w12, 0\n st1w {za0h.s[w12, 0]}, p0, [%0]\n smstop"
                   : : "r"(row) : "x12", "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15", "memory");
}

KERNEL void unguarded_sve(void) { __asm__ volatile("add z0.s, z0.s, z0.s" : : : "v0"); }
KERNEL void unguarded_lse(int *word) { __asm__ volatile("stadd wzr, [%0]" : : "r"(word) : "memory"); }

int main(int count, char **words) {
  setvbuf(stdout, NULL, _IONBF, 0);
  static float row[64];
  int word = 0;
  pthread_t thread;
  for (int i = 1; i < count; i++) {
#define ON(name) if (!strcmp(words[i], name))
    ON("features") {
      pthread_create(&thread, NULL, features, NULL);
      pthread_join(thread, NULL);
    }
    ON("exclusive") printf("%d\n", exclusive(&word));
    ON("streaming") {
      streaming(row);
      printf("%g %g %g\n", row[0], row[7], row[15]);
    }
    ON("sve") unguarded_sve();
    ON("lse") unguarded_lse(&word);
    ON("lengths") printf("%d %d\n", (prctl(PR_SVE_GET_VL) & 0xffff) * 8, (prctl(PR_SME_GET_VL) & 0xffff) * 8);
    ON("shorten") prctl(PR_SVE_SET_VL, 16);
    ON("cpuinfo") fclose(fopen("/proc/cpuinfo", "r"));
    ON("exec") execv(words[0], words + i);
  }
  return 0;
}
