/* A car in 16.16 fixed point, with a table of random bytes. */
#include <math.h>
#include <stdint.h>

struct State {
    int32_t place;
    int32_t speed;
    uint16_t heading;
    int32_t gear;
    int32_t wear;
    int32_t rndindex;
    uint32_t lights;
};

void start(struct State *s, int n) {
    s->speed = 70000 * n;
    s->gear = 1;
    s->rndindex = 60 * n + 50;
}

uint32_t draw(struct State *s) {
    s->rndindex = (s->rndindex + 1) & 255;
    return s->rndindex * 167 % 251;
}

// pedal -30..100, wheel -500..500
int drive(struct State *s, int pedal, int wheel) {
    int64_t air = (int64_t)s->speed * s->speed >> 22;
    int32_t force = pedal * 900 / s->gear;
    s->speed += force - (int32_t)air;
    s->place += s->speed >> 4;
    s->heading += wheel * 3;
    if (s->speed > s->gear * 100000 && s->gear < 5) {
        s->gear += 1;
    }
    if (pedal < 0) {
        s->lights |= 256;
    } else {
        s->lights &= 255;
    }
    return (int)(s->speed / 6553.6);
}

// bump 0..9
int rattle(struct State *s, int bump) {
    int32_t jolt = draw(s) & 31;
    if (bump >= 7) {
        s->wear += draw(s) % 10;
        s->speed -= jolt * 200;
    }
    s->lights ^= 2;
    return jolt - bump;
}
