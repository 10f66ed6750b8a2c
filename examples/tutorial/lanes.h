/* Returns the sum of a[i] * b[i]. */
int dot(const int *a, const int *b, int n);

/* Limits each value to the range from low to high. */
void clamp(int *values, int n, int low, int high);
