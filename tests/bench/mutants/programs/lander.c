/* A lander in single precision. */
#include <math.h>
#include <stdint.h>

struct State {
    float x;
    float y;
    float vx;
    float vy;
    float fuel;
    int32_t bounces;
    int32_t heat;
};

void start(struct State *s, int n) {
    s->x = 3.3f * n;
    s->y = 40.0f + 17.1f * n;
    s->vx = 1.7f - n;
    s->fuel = 500.0f;
}

// thrust 0..3, wind -2.5..2.5
int fly(struct State *s, int thrust, float wind) {
    float lift = thrust * 2.4f;
    float drag = s->vx * 0.08f;
    s->vx += (wind - drag) * 0.25f;
    s->vy += (lift - 9.81f) * 0.25f;
    s->x += s->vx * 0.1f;
    s->y += s->vy * 0.1f;
    s->fuel -= lift * 0.3f;
    if (s->y < 0.0f) {
        s->y = -s->y;
        s->vy = s->vy * -0.9f;
        s->bounces += 1;
    }
    return (int)(s->y * 3.28f);
}

// sun 0.0..90.0, shade 0..1
int warm(struct State *s, float sun, int shade) {
    int32_t gain = (int)(sun * 0.7f);
    if (shade == 1 && sun < 60.0f) {
        gain = gain / 4;
    }
    s->heat += gain - 20;
    if (s->heat > 400) {
        s->heat = 150;
    }
    return s->heat >= 300;
}
