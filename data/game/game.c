/* The original. port.py is its port. */
#include "game.h"

static int draw(struct World *world) {
    world->rng = world->rng * 214013u + 2531011u;
    return (world->rng >> 16) & 0x7fff;
}

void colony_grow(struct World *world, int turn, int index) {
    struct Colony *colony = &world->colonies[index];
    (void)turn;
    colony->pop += (int32_t)(colony->pop * colony->growth);
    if (colony->pop > 90000) colony->pop /= 3;
}

/* The ore that a colony's miners bring in, to the nearest tonne. */
int ore_yield(int turn, float tonnes) {
    (void)turn;
    return (int)(tonnes + 0.5f);
}

/* Ships lost to a raid. A large fleet may also be ambushed on its way home. */
int raid(struct World *world, int turn, int ships) {
    int lost = draw(world) % 4;
    (void)turn;
    if (ships >= 50) draw(world);
    return lost;
}

void research_advance(struct World *world, int turn, int points) {
    struct Research *research = &world->research;
    (void)turn;
    research->points += points;
    if (research->points >= 1500) {
        research->points -= 1500;
        research->level += 1;
        world->events.next_id += 1;
    }
}
