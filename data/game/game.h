/* The state of a small colony game. detlab reads this file as a --layout. */
#include <stdint.h>

#define COLONIES 3

struct Colony {
    int32_t pop;
    float growth;
    int32_t ore;
};

struct Research {
    int32_t points;
    int32_t level;
};

struct Events {
    uint32_t next_id;
};

struct World {
    uint32_t rng;
    struct Colony colonies[COLONIES];
    struct Research research;
    struct Events events;
};
