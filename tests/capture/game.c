#include "game.h"
#include <stdlib.h>

unsigned seed = 1;
short turn = -2;
struct World world;
struct Player players[2] = {{"ann", 100, 1, -3}, {"bo\xe9", 80, 1, 2, .owner = &world}};

int roll(int sides) {
    seed = seed * 1103515245u + 12345u;
    return (seed >> 16) % sides;
}

bool hit(struct Player *target, const struct Player *by, enum Damage kind, const char *why) {
    target->health -= roll(6) + (why ? why[0] % 2 : 0);
#ifdef BUG
    if (kind == FIRE) target->mood++;
#endif
    target->last = kind;
    target->score += by ? by->health * 100000000000000LL : 0;
    target->at.x += 0.1f;
    return target->health > 90;
}

void count(int scores[2]) {
    scores[1] += 2;
    world.wounds += world.scores[1];
    if (world.wounds > 10) world.events++;
}

Vec half(Vec v, double by) { return (Vec){v.x / by, v.y / by}; }

const char *title(int rank) { return rank % 2 ? "chief" : 0; }

void step(void) {
    int who = roll(2);
    hit(&players[who], turn % 3 ? &players[roll(2)] : 0, turn == 3 ? FIRE : HEAL, title(turn));
    count(world.scores);
    players[0].at = half(players[0].at, 2);
    turn++;
}

int main(int argc, char **argv) {
    for (int i = argc > 1 ? atoi(argv[1]) : 8; i > 0; i--) step();
    return 0;
}
