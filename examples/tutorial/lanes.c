/* Two functions, each with kernels for several ISAs and a dispatcher that picks one. */
#include "lanes.h"

#include <immintrin.h>

#define KERNEL(isa) __attribute__((noinline, target(isa))) static

static int dot_plain(const int *a, const int *b, int n) {
  int sum = 0;
  for (int i = 0; i < n; i++) sum += a[i] * b[i];
  return sum;
}

KERNEL("sse4.1") int dot_sse41(const int *a, const int *b, int n) {
  __m128i sums = _mm_setzero_si128();
  int i = 0;
  for (; i + 4 <= n; i += 4) {
    __m128i left = _mm_loadu_si128((const __m128i *)(a + i));
    __m128i right = _mm_loadu_si128((const __m128i *)(b + i));
    sums = _mm_add_epi32(sums, _mm_mullo_epi32(left, right));
  }
  sums = _mm_add_epi32(sums, _mm_srli_si128(sums, 8));
  sums = _mm_add_epi32(sums, _mm_srli_si128(sums, 4));
  return _mm_cvtsi128_si32(sums) + dot_plain(a + i, b + i, n - i);
}

KERNEL("avx2") int dot_avx2(const int *a, const int *b, int n) {
  __m256i sums = _mm256_setzero_si256();
  int i = 0;
  for (; i + 8 <= n; i += 8) {
    __m256i left = _mm256_loadu_si256((const __m256i *)(a + i));
    __m256i right = _mm256_loadu_si256((const __m256i *)(b + i));
    sums = _mm256_add_epi32(sums, _mm256_mullo_epi32(left, right));
  }
  sums = _mm256_hadd_epi32(sums, sums);
  sums = _mm256_hadd_epi32(sums, sums);
  return _mm256_extract_epi32(sums, 0) + _mm256_extract_epi32(sums, 4) + dot_plain(a + i, b + i, n - i);
}

int dot(const int *a, const int *b, int n) {
  if (__builtin_cpu_supports("avx2")) return dot_avx2(a, b, n);
  if (__builtin_cpu_supports("sse4.1")) return dot_sse41(a, b, n);
  return dot_plain(a, b, n);
}

static void clamp_plain(int *values, int n, int low, int high) {
  for (int i = 0; i < n; i++) values[i] = values[i] < low ? low : values[i] > high ? high : values[i];
}

KERNEL("avx2") void clamp_avx2(int *values, int n, int low, int high) {
  __m256i lows = _mm256_set1_epi32(low), highs = _mm256_set1_epi32(high);
  int i = 0;
  for (; i + 8 <= n; i += 8) {
    __m256i *lanes = (__m256i *)(values + i);
    _mm256_storeu_si256(lanes, _mm256_min_epi32(_mm256_max_epi32(_mm256_loadu_si256(lanes), lows), highs));
  }
  clamp_plain(values + i, n - i, low, high);
}

void clamp(int *values, int n, int low, int high) {
  if (__builtin_cpu_supports("avx2")) clamp_avx2(values, n, low, high);
  else clamp_plain(values, n, low, high);
}
