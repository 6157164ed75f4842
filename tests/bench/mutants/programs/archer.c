/* A platform game's hero, with subpixels and a 16-bit generator. */
#include <math.h>
#include <stdint.h>

struct State {
    int16_t left;
    uint8_t subpixel;
    int8_t pace;
    uint16_t seed;
    int32_t arrows;
    int32_t points;
    float aim;
    uint8_t pose;
};

void start(struct State *s, int n) {
    s->left = 200 + 333 * n;
    s->seed = 4099 + 1777 * n;
    s->arrows = 25;
    s->aim = 0.3f * n;
}

uint32_t draw(struct State *s) {
    s->seed = s->seed * 25173 + 13849;
    return s->seed >> 8;
}

// stick -1..1, frame 0..59
int run(struct State *s, int stick, int frame) {
    s->pace += stick * 9;
    s->pace -= s->pace / 8;
    int32_t fine = s->left * 256 + s->subpixel + s->pace * 16;
    s->left = fine >> 8;
    s->subpixel = fine & 255;
    if (frame % 4 == 0) {
        s->pose = (s->pose + 1) % 6;
    }
    return s->left / 16;
}

// pull 0.0..1.0, distance 5..120
int shoot(struct State *s, float pull, int distance) {
    int32_t worth = 0;
    s->aim = s->aim * 0.75f + pull * 1.2f;
    if (pull > 0.4f && s->arrows > 0) {
        s->arrows -= 1;
        worth = (int)(s->aim * distance) + draw(s) % 10;
        s->points += worth;
    }
    if (distance < 30) {
        s->arrows += 3;
    }
    return worth;
}
