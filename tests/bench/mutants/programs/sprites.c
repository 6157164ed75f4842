/* A camera, a fade and a blend of colours. */
#include <math.h>
#include <stdint.h>

struct State {
    double camera;
    double zoom;
    uint8_t tint[3];
    uint32_t pixel;
    int32_t fade;
    uint16_t scroll;
    int32_t drawn;
};

void start(struct State *s, int n) {
    s->camera = 64.5 * n;
    s->zoom = 1.0 + 0.25 * n;
    s->fade = 255 - 70 * n;
}

// goal 0.0..90.0, wheel -2..2
int follow(struct State *s, double goal, int wheel) {
    double gap = goal - s->camera;
    s->camera += gap * 0.125;
    s->zoom *= 1.0 + wheel * 0.03;
    s->scroll += 1237;
    return (int)(gap * s->zoom + 160.0);
}

// channel 0..2, colour 0..255
int blend(struct State *s, int channel, int colour) {
    int32_t mixed = (colour * s->fade + s->tint[channel] * (255 - s->fade)) / 255;
    s->tint[channel] = mixed;
    s->pixel = s->pixel << 8 | mixed;
    s->fade = (s->fade + 17) & 255;
    if (colour != 0 && s->fade > 32) {
        s->drawn += 64;
    }
    return mixed >> 3;
}
