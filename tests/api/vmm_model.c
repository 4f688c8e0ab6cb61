/* Random operations on mappings and elastic buffers, against a model that keeps one word for each half granule. */
#include "support/gpu.h"

#define CELL (GRANULE / 2)
enum { STEPS = 1500, GRANULES = 12, PHYSICALS = 4, CELLS = 16, UNKNOWN = 0 };

struct memory {
    gpuc_physical physical;
    size_t granules;
    uint32_t *words;
};

struct place {
    gpuc_mapping mapping; /* in the first granule of each */
    size_t granules;
    uint32_t *words; /* null in a hole */
};

static uint32_t next_word = 1;

/* Checks a word if the model knows it, and then changes it. */
static void touch(gpuc_buffer buffer, size_t cell, uint32_t *word)
{
    if (*word != UNKNOWN)
        assert_int_equal(get_word(buffer, cell * CELL), *word);
    put_word(buffer, cell * CELL, *word = next_word++);
}

static void map(gpuc_range range, struct place *places, size_t at, const struct memory *memory)
{
    gpuc_status expected = at + memory->granules > GRANULES ? GPUC_ERROR_OUT_OF_BOUNDS : GPUC_OK;
    for (size_t i = 0; i < memory->granules && expected == GPUC_OK; i++)
        expected = places[at + i].words ? GPUC_ERROR_INVALID_STATE : GPUC_OK;
    gpuc_mapping mapping;
    assert_int_equal(gpuc_mapping_create(range, at * GRANULE, memory->physical, NULL, &mapping), expected);
    for (size_t i = 0; i < memory->granules && expected == GPUC_OK; i++)
        places[at + i] =
            (struct place){i ? (gpuc_mapping){0} : mapping, i ? 0 : memory->granules, memory->words + 2 * i};
}

static void unmap(struct place *place, bool wait)
{
    OK(wait ? gpuc_mapping_destroy(place->mapping) : gpuc_mapping_destroy_nowait(place->mapping));
    memset(place, 0, place->granules * sizeof *place);
}

TEST(mappings_follow_the_model)
{
    size_t before = free_memory();
    uint64_t seed = 20;
    NEW(range, range, context, GRANULES * GRANULE, NULL);
    GET(buffer, all, gpuc_range_slice, range, 0, GRANULES * GRANULE);
    struct memory memories[PHYSICALS] = {0};
    struct place places[GRANULES] = {0};
    uint32_t *words = scratch(sizeof *words * 6 * STEPS);
    for (int step = 0; step < STEPS; step++) {
        struct memory *memory = &memories[pick(&seed, PHYSICALS)];
        size_t at = pick(&seed, GRANULES), action = pick(&seed, 12), half = pick(&seed, 2);
        if (action == 0 || !memory->words) { /* its mappings keep the old memory */
            OK(gpuc_physical_destroy(memory->physical));
            *memory = (struct memory){.granules = 1 + pick(&seed, 3), .words = words += 6};
            OK(gpuc_physical_create(context, memory->granules * GRANULE, NULL, &memory->physical));
        } else if (action <= 3) {
            map(range, places, at, memory);
        } else if (action <= 5) {
            unmap(&places[at], half);
        } else if (places[at].words) {
            touch(all, 2 * at + half, &places[at].words[half]);
        } else {
            FAILS(OUT_OF_BOUNDS, "nothing is mapped", gpuc_buffer_fill(stream, all, at * GRANULE, 4, "", 1));
        }
    }
    for (size_t i = 0; i < GRANULES; i++)
        unmap(&places[i], true);
    for (size_t i = 0; i < PHYSICALS; i++)
        OK(gpuc_physical_destroy(memories[i].physical));
    MUST(free_memory() >= before - PAGE_TABLES);
}

static void follow_elastic_model(gpuc_memory_kind kind, uint64_t seed, int steps)
{
    NEW(buffer, buffer, context, 0, GPUC_DESC(gpuc_buffer_desc, .kind = kind, .capacity = CELLS * CELL));
    gpuc_address address = address_of(buffer);
    uint32_t words[CELLS] = {UNKNOWN};
    size_t cells = 0;
    bool asleep = false;
    for (int step = 0; step < steps; step++) {
        size_t action = pick(&seed, 16), cell = pick(&seed, CELLS);
        if (action <= 2) {
            assert_int_equal(gpuc_buffer_resize(buffer, cell * CELL), asleep ? GPUC_ERROR_INVALID_STATE : GPUC_OK);
            cells = asleep ? cells : cell;
            memset(words + cells, UNKNOWN, (CELLS - cells) * sizeof *words);
        } else if (action == 3) {
            bool drop = cell < 4;
            OK(gpuc_buffer_sleep(buffer, drop ? GPUC_SLEEP_DROP : GPUC_SLEEP_KEEP));
            if (drop)
                memset(words, UNKNOWN, sizeof words);
            asleep = true;
        } else if (action <= 7) {
            OK(gpuc_buffer_wake(buffer));
            asleep = false;
        } else if (cell >= cells || asleep) {
            assert_int_equal(gpuc_buffer_fill(stream, buffer, cell * CELL, 4, "", 1),
                             cell >= cells ? GPUC_ERROR_OUT_OF_BOUNDS : GPUC_ERROR_INVALID_STATE);
        } else {
            for (size_t i = 0; i <= cell; i++)
                touch(buffer, i, &words[i]);
        }
        INFO(buffer, info, buffer);
        MUST(info.size == cells * CELL && info.resident == (asleep ? 0 : (cells + 1) / 2 * GRANULE) &&
             address_of(buffer) == address);
    }
    OK(gpuc_buffer_destroy(buffer));
}

TEST(elastic_buffers_follow_the_model)
{
    size_t before = free_memory();
    follow_elastic_model(GPUC_MEMORY_VMM, 21, STEPS);
    follow_elastic_model(GPUC_MEMORY_HOST_VMM, 22, STEPS / 5);
    MUST(free_memory() >= before - PAGE_TABLES);
}
