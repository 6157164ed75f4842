/* A moon and its pendulum clock, in double precision. */
#include <math.h>
#include <stdint.h>

struct State {
    double px;
    double py;
    double ux;
    double uy;
    double angle;
    double spin;
    int32_t laps;
};

void start(struct State *s, int n) {
    s->px = 9.3 + 1.1 * n;
    s->uy = 5.9 - 0.7 * n;
    s->angle = 0.4 + 0.6 * n;
}

// nudge -0.05..0.05
int circle(struct State *s, double nudge) {
    double square = s->px * s->px + s->py * s->py;
    double pull = 400.0 / (square * sqrt(square));
    double was = s->py;
    s->ux -= s->px * pull * 0.3;
    s->uy -= s->py * pull * 0.3 + nudge;
    s->px += s->ux * 0.3;
    s->py += s->uy * 0.3;
    if (was < 0.0 && s->py >= 0.0) {
        s->laps += 1;
    }
    return (int)(square * 2.5);
}

// push -1.0..1.0, gear 1..4
double swing(struct State *s, double push, int gear) {
    double torque = push * gear - 9.8 * sin(s->angle);
    s->spin = s->spin * 0.995 + torque * 0.15;
    s->angle += s->spin * 0.15;
    return s->angle * 57.29578;
}
