/* A pinball table in 8.8 fixed point. */
#include <math.h>
#include <stdint.h>

struct State {
    int32_t fall;
    int32_t down;
    int16_t across;
    int16_t roll;
    int64_t score;
    uint16_t lamps;
    int32_t bonus;
};

void start(struct State *s, int n) {
    s->across = 5000 + 3100 * n;
    s->roll = 700 - 450 * n;
    s->bonus = 1;
}

// tilt -60..60
int tumble(struct State *s, int tilt) {
    s->fall += 190;
    s->down += s->fall;
    s->roll += tilt;
    s->across += s->roll / 2;
    if (s->down > 9000) {
        s->down = 9000;
        s->fall = 0 - s->fall * 13 / 16;
    }
    return s->down >> 8;
}

// target 0..11, force 1..255
int hit(struct State *s, int target, int force) {
    int32_t prize = (force + 50) * 10 * s->bonus;
    s->lamps |= 1 << target;
    s->score += prize;
    if (s->lamps >= 3584) {
        s->lamps = 0;
        s->bonus += 1;
    }
    return (uint16_t)(prize * 7);
}
