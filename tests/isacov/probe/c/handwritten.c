#include <stdio.h>

long mix_ssse3(void);
int first_stub(void);

int main(void) { printf("%lx %d\n", mix_ssse3(), first_stub()); }
