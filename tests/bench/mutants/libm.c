/* Prints a C library's answers: the function, its argument or two, and its result. */
#define _GNU_SOURCE
#include <math.h>
#include <stdint.h>
#include <stdio.h>

static uint64_t state = 1;

static double between(double low, double high) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return low + (high - low) * (state >> 11) / 9007199254740992.0;
}

#define SHOW(name, tag, type, low, high, answer)                                     \
    for (int i = 0; i < 400; i++) {                                                  \
        type x = between(low, high), y = between(0.5, 9);                            \
        printf(#name " " #tag " %a %a %a\n", (double)x, (double)y, (double)(answer)); \
    }
#define BOTH(name, low, high)                     \
    SHOW(name, f64, double, low, high, name(x)) \
    SHOW(name##f, f32, float, low, high, name##f(x))

int main(void) {
    int quotient;
    BOTH(sin, -9, 9) BOTH(cos, -9, 9) BOTH(tan, -9, 9) BOTH(exp, -9, 9) BOTH(log, 0.1, 99)
    BOTH(asin, -1, 1) BOTH(atan, -9, 9) BOTH(sinh, -9, 9) BOTH(tanh, -3, 3) BOTH(cbrt, -99, 99)
    BOTH(log10, 0.1, 99) BOTH(erf, -2, 2) BOTH(tgamma, 0.1, 20) BOTH(lgamma, 0.1, 20)
    BOTH(j0, 0, 30) BOTH(exp10, -9, 9) BOTH(asinh, -9, 9)
    SHOW(hypot, f64, double, -9, 9, hypot(x, y))
    SHOW(atan2, f64, double, -9, 9, atan2(x, y))
    SHOW(remquo, i32, double, -900, 900, (remquo(x, y, &quotient), quotient))
}
