/* A glider in gusty air, with a generator from a C library. */
#include <math.h>
#include <stdint.h>

struct State {
    float height;
    float range;
    float airspeed;
    float pitch;
    uint32_t seed;
    int32_t stalls;
    int32_t clock;
};

void start(struct State *s, int n) {
    s->height = 900.0f + 130.0f * n;
    s->airspeed = 22.0f + 3.3f * n;
    s->seed = 41 + 1009 * n;
}

uint32_t draw(struct State *s) {
    s->seed = s->seed * 1103515245 + 12345;
    return s->seed >> 16 & 32767;
}

// stick -1.0..1.0, flaps 0..2
int glide(struct State *s, float stick, int flaps) {
    float brake = 0.002f + flaps * 0.001f;
    s->pitch = s->pitch * 0.8f + stick * 0.2f;
    s->airspeed += 1.6f - s->pitch * 4.0f - s->airspeed * s->airspeed * brake;
    s->height += s->airspeed * sinf(s->pitch) - 1.1f;
    s->range += s->airspeed * 0.5f;
    if (s->airspeed < 21.0f) {
        s->stalls += 1;
    }
    return (int)(s->height / 0.3048f);
}

// cloud 0..9
int gust(struct State *s, int cloud) {
    int32_t strength = draw(s) % 50;
    if (cloud > 6) {
        strength += draw(s) % 200;
    }
    s->clock += 500;
    return strength * cloud;
}
