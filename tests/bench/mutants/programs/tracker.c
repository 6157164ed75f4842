/* A network peer: sequence numbers, a round-trip estimate and a checksum. */
#include <math.h>
#include <stdint.h>

struct State {
    uint16_t sequence;
    uint32_t acked;
    int32_t smooth;
    int32_t spread;
    int32_t window;
    uint32_t sum;
    uint8_t queue[4];
    int32_t lost;
};

void start(struct State *s, int n) {
    s->sequence = 65400 + 40 * n;
    s->smooth = 800;
    s->window = 10 + n;
    s->sum = 2166136261u;
}

// length 20..1400, lane 0..3
int post(struct State *s, int length, int lane) {
    uint32_t words = (length + 3) / 4;
    s->sequence += 1;
    s->sum = (s->sum ^ words) * 16777619;
    s->queue[lane] += words >> 5;
    return s->sequence % 1024 * 4 + lane;
}

// delay 30..300, dropped 0..7
int hear(struct State *s, int delay, int dropped) {
    int32_t surprise = delay - (s->smooth >> 3);
    s->smooth += surprise;
    if (surprise < 0) {
        surprise = 0 - surprise;
    }
    s->spread += surprise - (s->spread >> 2);
    s->acked = s->acked << 1;
    if (dropped == 7) {
        s->window = s->window / 2 + 1;
        s->lost += 1;
    } else {
        s->acked |= 1;
        s->window += 2;
    }
    return (s->smooth >> 3) + s->spread;
}
