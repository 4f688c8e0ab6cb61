#include "batch/keys.h"

#include "core/deferred.h"

enum {
    DEFAULT_BOUND = 128 << 20,
    USUAL_CALLS_SIZE = 2048, /* of a cuBLAS product */
    /* In uses of a key. A capture costs about as much as the plain call. */
    FIRST_CHECK_INTERVAL = 32,
    FIRST_RETRY_INTERVAL = 1,
    LONGEST_INTERVAL = 2048,
};

/* A mark counts by its bytes and not by its handle, which for scratch memory is new in each round. */
struct placed_mark {
    uint64_t address, size_and_use;
};

static struct placed_mark place(const gpuc_arg *arg)
{
    struct gp_mark mark = gp_mark_unpack(arg);
    return (struct placed_mark){mark.buffer ? mark.buffer->address + mark.offset : 0, mark.size << 1 | mark.use};
}

static size_t marks_size(const gpuc_foreign_desc *desc)
{
    return desc->mark_count * sizeof(struct placed_mark);
}

/* What is kept of an identity begins with this. The marks and the key follow. */
struct identity_head {
    gpuc_foreign_fn function;
    size_t key_size;
};

static size_t size_of(const struct gp_identity *identity)
{
    return sizeof(struct identity_head) + marks_size(identity->desc) + identity->desc->key_size;
}

struct gp_identity gp_identity_of(gpuc_foreign_fn function, const gpuc_foreign_desc *desc)
{
    size_t whole = desc->key_size / GP_WORD * GP_WORD;
    uint64_t tail = 0;
    memcpy(&tail, (const char *)desc->key + whole, desc->key_size - whole);
    uint64_t hash = gp_hash_bytes(gp_hash((uintptr_t)function + desc->key_size, tail), desc->key, whole);
    for (size_t i = 0; i < desc->mark_count; i++) {
        struct placed_mark mark = place(&desc->marks[i]);
        hash = gp_hash(hash + mark.size_and_use, mark.address);
    }
    return (struct gp_identity){function, desc, hash};
}

static bool matches(const struct gp_captured *captured, const struct gp_identity *identity)
{
    const gpuc_foreign_desc *desc = identity->desc;
    const struct identity_head head = {identity->function, desc->key_size};
    const char *marks = captured->identity + sizeof head;
    if (captured->identity_size != size_of(identity) || memcmp(captured->identity, &head, sizeof head) != 0)
        return false;
    for (size_t i = 0; i < desc->mark_count; i++) {
        struct placed_mark mark = place(&desc->marks[i]);
        if (memcmp(marks + i * sizeof mark, &mark, sizeof mark) != 0)
            return false;
    }
    return memcmp(marks + marks_size(desc), desc->key, desc->key_size) == 0;
}

static void write_identity(struct gp_captured *captured, const struct gp_identity *identity)
{
    const gpuc_foreign_desc *desc = identity->desc;
    const struct identity_head head = {identity->function, desc->key_size};
    char *marks = mempcpy(captured->identity, &head, sizeof head);
    for (size_t i = 0; i < desc->mark_count; i++) {
        struct placed_mark mark = place(&desc->marks[i]);
        memcpy(marks + i * sizeof mark, &mark, sizeof mark);
    }
    memcpy(marks + marks_size(desc), desc->key, desc->key_size);
}

static void retire(struct gp_cache *cache, void *value)
{
    struct gp_batch *batch = GP_OWNER(struct gp_batch, keys, cache);
    struct gp_captured *captured = value;
    captured->next = batch->retired;
    batch->retired = captured;
}

void gp_keys_init(struct gp_batch *batch)
{
    batch->keys = (struct gp_cache){DEFAULT_BOUND, sizeof(struct gp_key), .drop = retire};
}

static struct gp_key *unless_another(struct gp_key *key, const struct gp_identity *identity)
{
    return key && (!key->entry.value || matches(key->entry.value, identity)) ? key : NULL;
}

struct gp_key *gp_keys_visit(struct gp_batch *batch, const struct gp_identity *identity)
{
    struct gp_key *key = gp_cache_visit(&batch->keys, identity->hash);
    if (key && key->entry.uses == 1) {
        key->why_plain = GP_FOREIGN_PLAIN("its key was new");
        key->next_capture = 2;
    }
    return unless_another(key, identity);
}

struct gp_key *gp_keys_find(struct gp_batch *batch, const struct gp_identity *identity)
{
    return unless_another(gp_cache_find(&batch->keys, identity->hash), identity);
}

bool gp_key_is_due(const struct gp_batch *batch, const struct gp_key *key)
{
    return key->entry.uses >= key->next_capture || (batch->checks_every_key && !key->why_plain);
}

bool gp_key_is_admitted(const struct gp_batch *batch, const struct gp_key *key, const struct gp_identity *identity)
{
    return key->entry.value || gp_cache_admits(&batch->keys, &key->entry,
                                               sizeof *key + gp_captured_size(USUAL_CALLS_SIZE, size_of(identity)));
}

bool gp_key_keep(struct gp_batch *batch, struct gp_key *key, const struct gp_identity *identity, CUgraph graph,
                 uint64_t serial, const struct gp_calls *calls)
{
    size_t size = sizeof *key + gp_captured_size(calls->size, size_of(identity));
    struct gp_captured *captured = gp_cache_admits(&batch->keys, &key->entry, size)
                                       ? gp_captured_create(graph, serial, calls, size_of(identity))
                                       : NULL;
    if (!captured)
        return false;
    write_identity(captured, identity);
    gp_cache_set(&batch->keys, &key->entry, captured, size);
    key->why_plain = GP_FOREIGN_PLAIN("its key has not been checked yet");
    key->next_capture = key->entry.uses + 1;
    key->interval = 0;
    return true;
}

static uint64_t grown(uint64_t interval, uint64_t factor, uint64_t first)
{
    return interval < first ? first : interval * factor < LONGEST_INTERVAL ? interval * factor : LONGEST_INTERVAL;
}

/* The keys of one step come due in different steps, so that no step is slow. */
void gp_key_confirm(struct gp_key *key)
{
    key->interval = grown(key->why_plain ? 0 : key->interval, 8, FIRST_CHECK_INTERVAL);
    key->next_capture = key->entry.uses + key->interval / 2 + key->entry.link.key % key->interval;
    key->why_plain = NULL;
}

/* Other code may have spoiled the capture, and the driver does not say who did. */
void gp_key_try_later(struct gp_key *key, const char *why)
{
    key->interval = grown(key->why_plain ? key->interval : 0, 4, FIRST_RETRY_INTERVAL);
    key->next_capture = key->entry.uses + key->interval;
    key->why_plain = why;
}

void gp_key_give_up(struct gp_batch *batch, struct gp_key *key, const char *why)
{
    key->why_plain = why;
    key->next_capture = UINT64_MAX;
    gp_cache_set(&batch->keys, &key->entry, NULL, 0);
}

struct retired {
    struct gp_object object; /* the parent is the context */
    struct gp_captured *first;
};

static void finalize_retired(void *object)
{
    const struct retired *retired = object;
    gp_captured_free(retired->first, gp_shared_context_is_lost(((struct gp_context *)retired->object.parent)->shared));
}

static const struct gp_class retired_class = {GP_NO_HANDLE, sizeof(struct retired), finalize_retired};

void gp_keys_release_retired(struct gp_batch *batch, CUstream native)
{
    if (!batch->retired)
        return;
    struct gp_context *context = batch->stream->context;
    OPTIONAL_WORK(may_create, &context->shared->stuck_calls);
    OWNED(struct gp_marker) marker = may_create ? gp_marker_record(context->shared, native, &(bool){0}) : NULL;
    struct gp_deferred *deferred = marker ? calloc(1, sizeof *deferred) : NULL;
    struct retired *retired = deferred ? gp_object_new(&retired_class, context) : NULL;
    if (!retired) { /* the next part tries again */
        free(deferred);
        return;
    }
    retired->first = batch->retired;
    batch->retired = NULL;
    *deferred = (struct gp_deferred){&retired->object, NULL, gp_retain(marker), .stream_serial = batch->stream->serial};
    gp_deferred_add(context->shared, deferred);
}
