/* Prints its results in TAP, one of the formats that isacov reads. */
#include <stdio.h>

#include "lanes.h"

enum { MAX_LENGTH = 40 };

static int count, failures;

static void check(const char *name, int (*passes_at)(int length)) {
  int passes = 1;
  for (int length = 0; length <= MAX_LENGTH; length++) passes &= passes_at(length);
  failures += !passes;
  printf("%s %d - %s\n", passes ? "ok" : "not ok", ++count, name);
}

int dot_gives_the_sum_of_squares(int n) {
  int values[MAX_LENGTH] = {0};
  for (int i = 0; i < n; i++) values[i] = i + 1;
  return dot(values, values, n) == n * (n + 1) * (2 * n + 1) / 6;
}

int clamp_keeps_the_limits(int n) {
  int values[MAX_LENGTH] = {0}, passes = 1;
  for (int i = 0; i < n; i++) values[i] = 9 * (i % 3 - 1);
  clamp(values, n, -5, 5);
  for (int i = 0; i < n; i++) passes &= values[i] == 5 * (i % 3 - 1);
  return passes;
}

int main(void) {
  puts("TAP version 13");
  check("dot", dot_gives_the_sum_of_squares);
  // check("clamp", clamp_keeps_the_limits);
  printf("1..%d\n", count);
  return failures != 0;
}
