// A library with a dispatcher. UNWIRED and FOREIGN make the faults that a gate should catch.
#include <immintrin.h>

int dot_scalar(const int *a, const int *b, int n) {
  int sum = 0;
  for (int i = 0; i < n; i++) sum += a[i] * b[i];
  return sum;
}

__attribute__((target("sse4.1"))) int dot_sse41(const int *a, const int *b, int n) {
  if (n == 0) return 0;
  __m128i sum = _mm_setzero_si128();
  for (int i = 0; i < n; i += 4) {
    __m128i product = _mm_mullo_epi32(_mm_loadu_si128((void *)(a + i)), _mm_loadu_si128((void *)(b + i)));
    sum = _mm_add_epi32(sum, product);
  }
  int lanes[4];
  _mm_storeu_si128((void *)lanes, sum);
  return lanes[0] + lanes[1] + lanes[2] + lanes[3];
}

#ifdef FOREIGN
int dot_foreign(const int *a, const int *b, int n) {
  __asm__ volatile(FOREIGN);
  return dot_scalar(a, b, n);
}
#endif

int dot(const int *a, const int *b, int n) {
#ifndef UNWIRED
  if (n % 4 == 0 && __builtin_cpu_supports("sse4.1")) return dot_sse41(a, b, n);
#endif
  return dot_scalar(a, b, n);
}
