/* Fish, weed and water, in double precision. */
#include <math.h>
#include <stdint.h>

struct State {
    double fish;
    double weed;
    double depth;
    float warmth;
    int32_t caught;
    int64_t litres;
};

void start(struct State *s, int n) {
    s->fish = 12.5 + 4.4 * n;
    s->weed = 55.0 - 9.1 * n;
    s->depth = 3.1;
    s->warmth = 11.0f + n;
}

// light 0.0..2.0, nets 0..5
int live(struct State *s, double light, int nets) {
    double eaten = s->fish * s->weed * 0.004;
    s->weed += light * s->weed * 0.09 - eaten;
    s->fish += eaten * 0.35 - s->fish * 0.06;
    int32_t haul = (int)(s->fish * nets * 0.4);
    s->caught += haul;
    s->warmth += (light * 14.0f - s->warmth) / 20.0f;
    return haul;
}

// rain 0..40
double drain(struct State *s, int rain) {
    double flow = sqrt(s->depth) * 0.11;
    s->depth += rain / 100.0 - flow;
    if (s->depth > 3.4) {
        s->depth = 3.4;
    }
    s->litres += (int64_t)rain * 250000000;
    return flow * 3600.0;
}
