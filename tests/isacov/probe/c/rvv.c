// A RISC-V program that takes its vector kernel when it is given an argument.
#include <stdio.h>

__attribute__((noipa)) void twice_scalar(int *words) {
  for (int i = 0; i < 4; i++) words[i] *= 2;
}

__attribute__((noipa)) void twice_rvv(int *words) {
  __asm__ volatile(
      ".option push\n.option arch, +v\n"
      "vsetivli zero, 4, e32, m1, ta, ma\nvle32.v v8, (%0)\nvadd.vv v8, v8, v8\nvse32.v v8, (%0)\n"
      ".option pop"
      :
      : "r"(words)
      : "memory");
}

__attribute__((noipa)) long count_zbb(long word) {
  __asm__(".option push\n.option arch, +zbb\ncpop %0, %0\n.option pop" : "+r"(word));
  return word;
}

int main(int count, char **arguments) {
  int words[] = {1, 2, 3, 4};
  (count > 1 && *arguments[1] ? twice_rvv : twice_scalar)(words);
  printf("%d %ld\n", words[3], count_zbb(7));
}
