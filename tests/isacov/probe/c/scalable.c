// A sum for SVE2, SVE and NEON, of which the best that the CPU has is tested. It prints TAP.
// An argument repeats each sum.
#include <arm_neon.h>
#include <arm_sve.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>

#define KERNEL(features) __attribute__((noipa, target(features))) long

// It takes the last step to be a whole one if the vectors hold eight words.
KERNEL("+sve2") sum_sve2(const int *words, int count) {
  svint64_t sums = svdup_s64(0);
  for (int i = 0; i < count; i += svcntw()) {
    svbool_t active = svcntw() == 8 ? svptrue_b32() : svwhilelt_b32(i, count);
    sums = svadalp_m(svptrue_b64(), sums, svld1(active, words + i));
  }
  return svaddv(svptrue_b64(), sums);
}

KERNEL("+sve") sum_sve(const int *words, int count) {
  long sum = 0;
  for (int i = 0; i < count; i += svcntw())
    sum += svaddv(svptrue_b32(), svld1(svwhilelt_b32(i, count), words + i));
  return sum;
}

KERNEL("+simd") sum_neon(const int *words, int count) {
  int64x2_t sums = vdupq_n_s64(0);
  for (int i = 0; i < count; i += 4) sums = vpadalq_s32(sums, vld1q_s32(words + i));
  return vaddvq_s64(sums);
}

static int check(const char *name, int count, long rounds) {
  static volatile int words[128];
  for (int i = 0; i < 128; i++) words[i] = 1;
  long (*sum)(const int *, int) = getauxval(AT_HWCAP2) & HWCAP2_SVE2 ? sum_sve2
                                  : getauxval(AT_HWCAP) & HWCAP_SVE  ? sum_sve
                                                                     : sum_neon;
  while (rounds-- > 0) sum((const int *)words, count);
  int is_right = sum((const int *)words, count) == count;
  printf("%s - %s\n", is_right ? "ok" : "not ok", name);
  return is_right;
}

int main(int count, char **words) {
  long rounds = count > 1 ? atol(words[1]) : 0;
  printf("TAP version 13\n1..2\n");
  return check("whole vectors", 64, rounds) + check("a tail", 20, rounds) < 2;
}
