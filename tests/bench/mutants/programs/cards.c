/* A card table, with a generator of 64 bits. */
#include <math.h>
#include <stdint.h>

struct State {
    int32_t hand[3];
    int32_t chips;
    int32_t pot;
    int16_t streak;
    float odds;
    uint64_t seed;
};

void start(struct State *s, int n) {
    s->seed = 88172645463325252u + 104729 * n;
    s->chips = 5000 + 700 * n;
    s->odds = 0.5f;
}

uint32_t draw(struct State *s) {
    s->seed ^= s->seed << 13;
    s->seed ^= s->seed >> 7;
    s->seed ^= s->seed << 17;
    return s->seed >> 40;
}

// place 0..2, stake 10..200
int deal(struct State *s, int place, int stake) {
    int32_t card = draw(s) % 52;
    if (card >= 48) {
        card = draw(s) % 52;
    }
    s->hand[place] = card % 13 + 2;
    s->chips -= stake;
    s->pot += stake * 2;
    return card / 13;
}

// rival 15..33
int settle(struct State *s, int rival) {
    int32_t total = s->hand[0] + s->hand[1] + s->hand[2];
    int32_t rake = (int)(s->pot * 0.05f);
    s->odds *= 0.9f;
    if (total > rival) {
        s->chips += s->pot - rake;
        s->streak += 1;
        s->odds += 0.1f;
    } else {
        s->streak = 0;
    }
    s->pot = rake / 2;
    return total - rival;
}
