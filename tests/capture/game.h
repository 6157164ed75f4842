/* A small game for the tests to capture. It is also built as its own port. */
#include <stdbool.h>
#include <stdint.h>
#include <wchar.h>

enum Damage { HEAL = -1, BLUNT, FIRE };

typedef struct { float x, y; } Vec;

struct Player {
    char name[8];
    int32_t health;
    unsigned alive : 1;
    int mood : 4;
    Vec at;
    enum Damage last;
    void *owner;
    int64_t score;
    short slots[2];
    union { int number; float share; };
    bool bot;
};

struct World { int wounds; int scores[2]; int events; };

extern unsigned seed;
int roll(int sides);
