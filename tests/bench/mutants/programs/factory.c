/* A furnace, its belts and its power. */
#include <math.h>
#include <stdint.h>

struct State {
    int32_t belt[3];
    int32_t progress;
    int32_t plates;
    int64_t energy;
    double pollution;
    uint8_t status;
    int16_t upkeep;
};

void start(struct State *s, int n) {
    s->energy = 9000000000 + 123457 * n;
    s->pollution = 1.5 + n;
    s->upkeep = 400 + 90 * n;
}

// lane 0..2, items 0..9
int feed(struct State *s, int lane, int items) {
    int32_t room = 60 - s->belt[lane];
    int32_t taken = items;
    if (taken > room) {
        taken = room;
        s->status |= 16;
    }
    s->belt[lane] += taken;
    s->upkeep += items - 4;
    return items - taken;
}

// lane 0..2, power 0.2..1.0
int smelt(struct State *s, int lane, double power) {
    int32_t work = (int)(power * 640.0);
    s->progress += work;
    s->energy -= work * 1800;
    s->pollution = s->pollution * 0.97 + power * 0.4;
    if (s->progress >= 1000 && s->belt[lane] >= 8) {
        s->progress -= 1000;
        s->belt[lane] -= 8;
        s->plates += 2;
        s->status &= 15;
    }
    return s->progress * 100 / 1024;
}
