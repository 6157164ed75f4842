/* A walk through a dungeon, with a generator of four words. */
#include <math.h>
#include <stdint.h>

struct State {
    uint32_t seed[4];
    int32_t column;
    int32_t row;
    int32_t food;
    uint64_t seen;
    int32_t loot;
    float torch;
};

void start(struct State *s, int n) {
    for (int i = 0; i < 4; i++) s->seed[i] = 2654435761u * (4 * n + i + 1);
    s->food = 300;
    s->torch = 80.0f;
}

uint32_t draw(struct State *s) {
    uint32_t t = s->seed[0] ^ s->seed[0] << 11;
    s->seed[0] = s->seed[1];
    s->seed[1] = s->seed[2];
    s->seed[2] = s->seed[3];
    s->seed[3] = s->seed[3] ^ s->seed[3] >> 19 ^ t ^ t >> 8;
    return s->seed[3];
}

// east -1..1, south -1..1
int walk(struct State *s, int east, int south) {
    s->column = (s->column + east + 40) % 40;
    s->row = (s->row + south + 24) % 24;
    uint64_t room = (uint64_t)1 << (s->column / 5 + s->row / 3 * 8);
    s->seen |= room;
    s->food -= 2;
    s->torch *= 0.985f;
    if (east != 0 && south != 0) {
        s->food -= 1;
    }
    return s->row * 40 + s->column;
}

// luck 0..99, depth 1..30
int search(struct State *s, int luck, int depth) {
    int32_t found = 0;
    if (draw(s) % 100 < luck) {
        found = depth * 11 + draw(s) % 20;
        s->loot += found;
    }
    if (luck <= depth) {
        s->torch += 4.5f;
        s->food += (int)(depth * 0.6f);
    }
    return found;
}
