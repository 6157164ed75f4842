/* A fight with dice and flags. Its generator is on no list. */
#include <math.h>
#include <stdint.h>

struct State {
    uint32_t seed;
    int32_t health;
    int32_t armour;
    uint16_t flags;
    int32_t score;
    int32_t cooldown;
};

void start(struct State *s, int n) {
    s->seed = 2463534242u + 7919 * n;
    s->health = 900;
    s->armour = 30 + 9 * n;
}

uint32_t draw(struct State *s) {
    s->seed = s->seed * 69069 + 907633385;
    return s->seed >> 16;
}

// power 5..80, range 0..20
int strike(struct State *s, int power, int range) {
    int32_t damage = power + draw(s) % 8;
    if (range < 4) {
        damage += draw(s) % 16;
        s->flags |= 4;
    }
    int32_t saved = damage * s->armour >> 7;
    s->health -= damage - saved;
    if (s->health <= 0) {
        s->health = 900;
        s->score += 250;
        s->flags ^= 64;
    }
    s->cooldown = power / 10 + 2;
    return damage;
}

// potion 0..2
int rest(struct State *s, int potion) {
    s->cooldown -= 1;
    s->flags &= 251;
    if (potion != 0 && s->cooldown > 3) {
        s->health += potion * 12;
    }
    if (draw(s) % 5 == 0) {
        s->armour = 20 + draw(s) % 60;
    }
    return (uint8_t)(s->score + s->health);
}
