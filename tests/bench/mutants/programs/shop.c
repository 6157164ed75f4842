/* A shop's books, in whole numbers. */
#include <math.h>
#include <stdint.h>

struct State {
    int64_t gold;
    int32_t stock[4];
    int32_t price;
    int32_t sold;
    int16_t mood;
    uint8_t day;
    uint32_t ledger;
};

void start(struct State *s, int n) {
    s->gold = 3000000000 + 977 * n;
    s->price = 120 + 31 * n;
    s->ledger = 17 + n;
}

// item 0..3, wanted 1..12
int sell(struct State *s, int item, int wanted) {
    int32_t amount = wanted;
    if (amount > s->stock[item]) {
        amount = s->stock[item];
        s->mood -= 3;
    }
    int32_t bill = amount * s->price;
    int32_t tax = bill * 7 / 100;
    s->stock[item] -= amount;
    s->sold += amount;
    s->gold += bill - tax;
    s->ledger = s->ledger * 31 + bill;
    return bill;
}

// item 0..3, demand -40..40
int restock(struct State *s, int item, int demand) {
    int64_t interest = s->gold / 4096;
    s->gold += interest;
    s->stock[item] += 6;
    s->price += demand / 8;
    s->day = (s->day + 1) % 7;
    if (s->day == 0 || demand >= 30) {
        s->mood += 5;
    }
    return (int)(s->price * 1.15 + 0.5);
}
