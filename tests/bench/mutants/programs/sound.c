/* A delta coder and a sound channel. */
#include <math.h>
#include <stdint.h>

struct State {
    int32_t guess;
    int32_t stride;
    uint32_t phase;
    uint16_t noise;
    uint8_t volume;
    int16_t echo[4];
    float level;
};

void start(struct State *s, int n) {
    s->stride = 300 + 50 * n;
    s->noise = 19937 + 311 * n;
    s->volume = 200;
}

// sample -20000..20000
int encode(struct State *s, int sample) {
    int32_t error = sample - s->guess;
    int32_t code = error / s->stride;
    if (code > 7) {
        code = 7;
    }
    if (code < -8) {
        code = -8;
    }
    s->guess += code * s->stride;
    s->stride = s->stride * 7 / 8 + code * code * 6 + 16;
    s->level = s->level * 0.9f + sample * 0.001f;
    return code & 15;
}

// pitch 100..4000, slot 0..3
int play(struct State *s, int pitch, int slot) {
    uint32_t tap = (s->noise ^ s->noise >> 1) & 1;
    s->noise = s->noise >> 1 | tap << 14;
    s->phase += pitch * 97391;
    int32_t wave = (int8_t)(s->phase >> 24);
    int32_t out = wave * s->volume + s->echo[slot] / 2;
    s->echo[slot] = out >> 2;
    s->volume -= 3;
    return out;
}
