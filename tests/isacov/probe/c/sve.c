// Two SVE routines, one of which takes a vector to hold eight words. It prints TAP.
#include <arm_sve.h>
#include <stdio.h>

enum { N = 32 };

__attribute__((noipa)) long sum_sve(const int *words) {
  long sum = 0;
  for (unsigned i = 0; i < N; i += svcntw()) sum += svaddv(svptrue_b32(), svld1(svptrue_b32(), words + i));
  return sum;
}

__attribute__((noipa)) long sum256_sve(const int *words) {
  long sum = 0;
  for (unsigned i = 0; i < N; i += 8) sum += svaddv(svptrue_b32(), svld1(svptrue_b32(), words + i));
  return sum;
}

int main(void) {
  static int words[2 * N];
  for (int i = 0; i < N; i++) words[i] = 1;
  printf("TAP version 13\n1..2\n");
  printf("%s 1 - any length\n", sum_sve(words) == N ? "ok" : "not ok");
  printf("%s 2 - eight lanes\n", sum256_sve(words) == N ? "ok" : "not ok");
}
