/* Runs inside the target. It copies raw bytes into memory that it shares with detlab, which gives
   them types. A record is there as soon as its call returns, so no crash can lose it.
   plan.py and ring.py spell out the same structs and numbers. */
#include <gum/guminterceptor.h>
#include <gum/gummemory.h>
#include <gum/gumtls.h>
#include <string.h>

enum { CPU, XMM, STACK, ADDRESS, X87 };
enum { COPY, AT, FOLLOW, TEXT };
enum { ONCE, REGION, GUARD };
enum { CALLER = -1, HASHES = -2, EXIT = -3, FAULT = -4 };

#define UNREADABLE 0xffffffffu
#define MOST_TEXT (1 << 20)
#define PAGE 4096

#if GLIB_SIZEOF_VOID_P == 8
#define STACK_POINTER rsp
#else
#define STACK_POINTER esp
#endif

typedef struct { guint64 address; guint32 base, offset, mode, size, delta, watch; } Read;
typedef struct { gint32 number, on_entry, on_return, unused; Read reads[]; } Hook;
typedef struct { guint32 written, taken, closed, capacity; gint32 entered[]; } Ring;
typedef struct {
  guint32 size; gint32 kind; guint32 id, thread, depth, ticked; guint64 time, caller, tick;
} Head;
typedef struct { guint64 address; guint32 size, unused; } Span;

/* A hooked call that has not returned. */
typedef struct Call { struct Call *outer; GString *entry; gpointer function; gsize stack; } Call;

typedef struct {
  volatile Ring *ring;
  guint8 *data;
  Read *tick;
  Hook *hashed;
  GMutex lock;
  GumTlsKey innermost;
  GHashTable *callers;
  gint64 start;
  guint64 count, last_hashed;
  gint ids, counted, has_hashed, forked;
} State;

extern State state;
extern int memcmp(const void *, const void *, gsize);
extern const char *name_of(gpointer address, gpointer jumped_from);
extern void top_float(gpointer out), top_double(gpointer out);

static void append(GString *out, gconstpointer data, gsize size) {
  g_string_append_len(out, data, size);
}

static GString *begin(Head *head) {
  GString *out = g_string_sized_new(240);
  append(out, head, sizeof *head);
  return out;
}

/* The caller holds the lock. A full ring makes the target wait. */
static void put(GString *record) {
  volatile Ring *ring = state.ring;
  gsize done = 0;
  ((Head *) record->str)->size = record->len;
  while (done < record->len && !ring->closed) {
    guint32 at = ring->written % ring->capacity;
    guint32 size = MIN(ring->capacity - at, ring->capacity - (ring->written - ring->taken));
    size = MIN(size, record->len - done);
    if (size == 0)
      g_usleep(200);
    memcpy(state.data + at, record->str + done, size);
    ring->written += size;
    done += size;
  }
  g_string_free(record, TRUE);
}

static void emit(GString *record) {
  g_mutex_lock(&state.lock);
  put(record);
  g_mutex_unlock(&state.lock);
}

static GString *note(gint32 kind, guint64 number, const char *text) {
  Head head = { 0, kind };
  GString *out;
  head.caller = number;
  out = begin(&head);
  append(out, text, strlen(text));
  return out;
}

static gboolean append_safely(GString *out, guint8 *address, gsize size) {
  gsize got = 0;
  guint8 *copy = gum_memory_read(address, size, &got);
  if (copy != NULL && got == size)
    append(out, copy, size);
  g_free(copy);
  return copy != NULL && got == size;
}

/* A page at a time, since the page after the text's end may be unreadable. */
static gboolean append_text(GString *out, guint8 *address, gsize unit) {
  gsize start = out->len, at = start;
  while (out->len - start < MOST_TEXT) {
    guint8 *next = address + (out->len - start);
    if (!append_safely(out, next, PAGE - GPOINTER_TO_SIZE(next) % PAGE))
      return FALSE;
    for (; at + unit <= out->len; at += unit)
      if (memcmp(out->str + at, "\0\0\0", unit) == 0)
        return g_string_truncate(out, at) != NULL;
  }
  return FALSE;
}

static void append_span(GString *out, const Read *read, guint8 *address) {
  Span span = { GPOINTER_TO_SIZE(address) };
  gsize at = out->len;
  gboolean readable = TRUE;
  append(out, &span, sizeof span);
  if (address == NULL)
    return;
  if (read->mode == AT)
    append(out, address, read->size);
  else
    readable = (read->mode == TEXT ? append_text : append_safely)(out, address, read->size);
  if (!readable)
    g_string_truncate(out, at + sizeof span);
  ((Span *) (out->str + at))->size = readable ? out->len - at - sizeof span : UNREADABLE;
}

static void append_read(GString *out, const Read *read, GumCpuContext *cpu) {
  guint8 number[8], *place = number;
  switch (read->base) {
    case CPU: place = (guint8 *) cpu + read->offset; break;
    case XMM: place = (guint8 *) cpu->xmm + read->offset; break;
    case STACK: place = (guint8 *) GSIZE_TO_POINTER(cpu->STACK_POINTER) + read->offset; break;
    case ADDRESS: place = GSIZE_TO_POINTER(read->address); break;
    case X87: (read->size == 4 ? top_float : top_double)(number); break;
  }
  if (read->mode == COPY) {
    append(out, place, read->size);
    return;
  }
  if (read->mode != AT && place != NULL && (place = *(guint8 **) place) != NULL)
    place += read->delta;
  append_span(out, read, place);
}

static void read_tick(Head *head) {
  Read *tick = state.tick;
  head->ticked = tick->size ? tick->address != 0 : state.counted;
  if (tick->size == 0)
    head->tick = state.count;
  else if (head->ticked)
    memcpy(&head->tick, GSIZE_TO_POINTER(tick->address), tick->size);
}

static void hash_if_new_tick(void) {
  Head head = { 0, HASHES };
  if (state.hashed->on_entry == 0)
    return;
  g_mutex_lock(&state.lock);
  read_tick(&head);
  if (head.ticked && (!state.has_hashed || head.tick != state.last_hashed)) {
    GString *out = begin(&head);
    for (gint i = 0; i < state.hashed->on_entry; i++)
      append_read(out, &state.hashed->reads[i], NULL);
    put(out);
    state.has_hashed = TRUE;
    state.last_hashed = head.tick;
  }
  g_mutex_unlock(&state.lock);
}

static void name_caller(gpointer address, gpointer jumped_from) {
  gboolean known;
  g_mutex_lock(&state.lock);
  known = g_hash_table_contains(state.callers, address);
  g_mutex_unlock(&state.lock);
  if (!known) {
    GString *record = note(CALLER, GPOINTER_TO_SIZE(address), name_of(address, jumped_from));
    g_mutex_lock(&state.lock);
    put(record);
    g_hash_table_add(state.callers, address);
    g_mutex_unlock(&state.lock);
  }
}

void start(Ring *ring, guint8 *data, Read *tick, Hook *hashed) {
  state.ring = ring;
  state.data = data;
  state.tick = tick;
  state.hashed = hashed;
  g_mutex_init(&state.lock);
  state.innermost = gum_tls_key_new();
  state.callers = g_hash_table_new_full(g_direct_hash, g_direct_equal, NULL, NULL);
  state.start = g_get_monotonic_time();
}

void count_ticks(void) { state.counted = TRUE; }

void forget_callers(void) {
  if (state.forked)
    return;
  g_mutex_lock(&state.lock);
  g_hash_table_remove_all(state.callers);
  g_mutex_unlock(&state.lock);
}

void fault(const char *text) {
  if (!state.forked)
    emit(note(FAULT, 0, text));
}

void on_exit(GumInvocationContext *ic) {
  if (!state.forked)
    emit(note(EXIT, GPOINTER_TO_SIZE(gum_invocation_context_get_nth_argument(ic, 0)), ""));
}

/* A child inherits the hooks and the ring, and must leave both alone. */
void after_fork(GumInvocationContext *ic) {
  if (GPOINTER_TO_INT(gum_invocation_context_get_return_value(ic)) == 0)
    state.forked = TRUE;
}

void on_tick(GumInvocationContext *ic) {
  if (state.forked)
    return;
  hash_if_new_tick();
  state.count++;
}

void on_entry(GumInvocationContext *ic) {
  Hook *hook = GUM_IC_GET_FUNC_DATA(ic, Hook *);
  Call *call, *outer = gum_tls_key_get_value(state.innermost);
  gsize stack = ic->cpu_context->STACK_POINTER;
  guint32 *thread = GUM_IC_GET_THREAD_DATA(ic, guint32);
  gpointer caller = gum_invocation_context_get_return_address(ic);
  Head head = { 0, hook->number };
  if (state.forked)
    return;
  if (!state.counted)
    hash_if_new_tick();
  name_caller(caller, outer != NULL && outer->stack == stack ? outer->function : NULL);
  if (*thread == 0)
    *thread = gum_invocation_context_get_thread_id(ic);
  g_atomic_int_add(&state.ring->entered[hook->number], 1);
  head.id = g_atomic_int_add(&state.ids, 1);
  head.thread = *thread;
  /* Frida's count includes its own hooks, and ours the calls that longjmp has left. */
  if (outer != NULL)
    head.depth = MIN(((Head *) outer->entry->str)->depth + 1, gum_invocation_context_get_depth(ic));
  head.time = g_get_monotonic_time() - state.start;
  head.caller = GPOINTER_TO_SIZE(caller);
  read_tick(&head);
  call = *GUM_IC_GET_INVOCATION_DATA(ic, Call *) = g_malloc(sizeof *call);
  *call = (Call) { outer, begin(&head), ic->function, stack };
  gum_tls_key_set_value(state.innermost, call);
  for (gint i = 0; i < hook->on_entry; i++)
    append_read(call->entry, &hook->reads[i], ic->cpu_context);
}

/* The record has what was read on entry, with each watched span read again right after it. */
void on_return(GumInvocationContext *ic) {
  Hook *hook = GUM_IC_GET_FUNC_DATA(ic, Hook *);
  Call *call = *GUM_IC_GET_INVOCATION_DATA(ic, Call *);
  GString *entry, *out;
  Read *read = hook->reads;
  gchar *at;
  if (state.forked)
    return;
  entry = call->entry;
  gum_tls_key_set_value(state.innermost, call->outer);
  g_free(call);
  out = begin((Head *) entry->str);
  for (at = entry->str + sizeof(Head); read < hook->reads + hook->on_entry; read++) {
    Span *span = (Span *) at;
    gsize size = read->size, first = out->len;
    if (read->mode != COPY)
      size = sizeof *span + (span->size == UNREADABLE ? 0 : span->size);
    append(out, at, size);
    at += size;
    if (read->watch == REGION && read->base == ADDRESS)
      append_read(out, read, NULL);
    else if (read->watch != ONCE)
      append_span(out, read, GSIZE_TO_POINTER(span->address));
    if (read->watch == GUARD && span->size == read->size && out->len == first + 2 * size &&
        memcmp(span, out->str + first + size, size) == 0) {
      span->size = 0;  /* nothing moved, so its bytes need not be sent */
      append(g_string_truncate(out, first), span, sizeof *span);
      append(out, span, sizeof *span);
    }
  }
  for (; read < hook->reads + hook->on_entry + hook->on_return; read++)
    append_read(out, read, ic->cpu_context);
  g_string_free(entry, TRUE);
  emit(out);
}
