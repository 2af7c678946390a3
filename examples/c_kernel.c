#include <stdint.h>

/* Keeps every step-th element of each row. */
void subsample(float *out, const float *x, int64_t rows, int64_t columns, int64_t step) {
    int64_t kept = columns / step + (columns % step != 0);
    for (int64_t row = 0; row < rows; row++)
        for (int64_t i = 0; i < kept; i++)
            out[row * kept + i] = x[row * columns + i * step];
}

/* The slip: the inner loop rounds down, which is right whenever the step divides a row. */
void subsample_buggy(float *out, const float *x, int64_t rows, int64_t columns, int64_t step) {
    int64_t kept = columns / step + (columns % step != 0);
    for (int64_t row = 0; row < rows; row++)
        for (int64_t i = 0; i < columns / step; i++)
            out[row * kept + i] = x[row * columns + i * step];
}
