/* Before each valid call, every argument in turn is made wrong. The call must be refused, and change nothing. */
#include "support/gpu.h"
#include "sweep/visit.h"

enum { LONGER = 64, ROOM = 1024 };

static uint64_t destroyed[MAX_HANDLE_TYPES], seed = 1;

struct trial {
    const struct function *function;
    uint64_t *words;
    int index;
};

/* With GPUC_OK as `wanted`, any failure will do. */
static void refuse(struct trial it, uint64_t word, gpuc_status wanted, const char *what)
{
    uint64_t words[MAX_PARAMETERS];
    memcpy(words, it.words, sizeof words);
    words[it.index] = word;
    size_t handles = gpuc_live_handles();
    const struct parameter *parameter = &it.function->parameters[it.index];
    /* Outputs cannot all be cleared if one of them, or its length, is what is wrong. */
    bool is_of_output = parameter->role >= OUTPUT || (parameter->role == AMOUNT && strstr(parameter->name, "count"));
    gpuc_status status = is_of_output ? it.function->call(words) : attempt(it.function, words);
    if (!status || (wanted && status != wanted) || gpuc_live_handles() != handles)
        complain(it.function, status, "should refuse `%s` when it is %s", parameter->name, what);
}

static void spoil_handle(struct trial it, uint64_t id, const char *what)
{
    enum role role = it.function->parameters[it.index].role;
    gpuc_arg args[4];
    if (role == ARGUMENTS) { /* the sweep's kernels take a pointer first, and then at most three more */
        memcpy(args, UNPACK(gpuc_arg *, it.words[it.index]), it.words[it.index + 1] * sizeof *args);
        args[0] = gpuc_arg_buffer((gpuc_buffer){id});
    }
    refuse(it,
           role == NODES       ? (uintptr_t)&id
           : role == ARGUMENTS ? (uintptr_t)args
                               : id,
           GPUC_ERROR_INVALID_HANDLE, what);
}

static void spoil_handles(struct trial it, uint64_t valid)
{
    const struct parameter *parameter = &it.function->parameters[it.index];
    if (parameter->role != HANDLE_OR_NULL) {
        spoil_handle(it, 0, "null");
    } else if (!it.function->parameters[1].name) {
        MUST(it.function->call(&(uint64_t){0}) == GPUC_OK);
    }
    for (int type = 0; type < MAX_HANDLE_TYPES; type++)
        if (destroyed[type])
            spoil_handle(it, destroyed[type], "destroyed");
    if (strcmp(parameter->name, "id") != 0)
        spoil_handle(it, valid >> 56 == stream.id >> 56 ? context.id : stream.id, "of another kind");
    for (int i = 0; i < 8; i++) {
        uint64_t random = pick(&seed, UINT32_MAX) << 32 | pick(&seed, UINT32_MAX);
        spoil_handle(it, i % 2 ? random : (valid >> 56 << 56 | random >> 8), "random");
    }
}

/* Leaves in `copy` the struct as a later release might have it: longer, and zero in what is new. */
static void spoil_struct(struct trial it, uint32_t copy[ROOM])
{
    const struct parameter *parameter = &it.function->parameters[it.index];
    uint32_t size = parameter->size;
    memset(copy, 0, ROOM * sizeof *copy);
    if (it.words[it.index])
        memcpy(copy, UNPACK(void *, it.words[it.index]), size);
    const uint32_t bad_sizes[] = {0, 4, parameter->least - 8, size + 4, 4096 + 8, UINT32_MAX};
    for (size_t i = 0; i < COUNT(bad_sizes); i++) {
        copy[0] = bad_sizes[i];
        refuse(it, (uintptr_t)copy, GPUC_ERROR_INVALID_ARGUMENT, "of a wrong size");
    }
    copy[0] = size + LONGER;
    if (parameter->role == INFO_OUTPUT)
        return;
    copy[(size + LONGER) / 4 - 1] = 1;
    refuse(it, (uintptr_t)copy, GPUC_ERROR_NOT_SUPPORTED, "set in a field of a later release");
    copy[(size + LONGER) / 4 - 1] = 0;
    for (copy[0] = size, copy[1] ^= 1U << 31; copy[1] >> 31; copy[1] ^= 1U << 31)
        refuse(it, (uintptr_t)copy, GPUC_ERROR_INVALID_ARGUMENT, "set in an unknown flag");
    copy[0] = size + LONGER;
}

static gpuc_status with_mistakes(const struct function *function, uint64_t *words)
{
    _Alignas(8) uint32_t copies[MAX_PARAMETERS][ROOM];
    uint64_t later[MAX_PARAMETERS];
    memcpy(later, words, sizeof later);
    for (int i = 0; function->parameters[i].name; i++) {
        struct trial it = {function, words, i};
        enum role role = function->parameters[i].role;
        if (words[i] && role != DESC && role >= NODES && role != NUMBER && role != AMOUNT)
            refuse(it, 0, GPUC_ERROR_INVALID_ARGUMENT, "null");
        if (role == HANDLE || role == HANDLE_OR_NULL || (words[i] && (role == NODES || role == ARGUMENTS)))
            spoil_handles(it, role == NODES || role == ARGUMENTS ? context.id : words[i]);
        if (role == NUMBER)
            refuse(it, PACK(int, -7), GPUC_ERROR_INVALID_ARGUMENT, "negative");
        if (role == AMOUNT)
            refuse(it, SIZE_MAX - 3, GPUC_OK, "huge");
        if (role == DESC || role == INFO_OUTPUT) {
            spoil_struct(it, copies[i]);
            later[i] = (uintptr_t)copies[i];
        }
    }
    gpuc_status status = expect_success(function, attempt(function, later));
    for (int i = 0; function->parameters[i].name; i++)
        if (function->parameters[i].role == INFO_OUTPUT)
            memcpy(UNPACK(uint32_t *, words[i]) + 1, copies[i] + 1, function->parameters[i].size - sizeof(uint32_t));
    return status;
}

TEST(every_function_refuses_every_wrong_argument)
{
    /* The first round leaves a destroyed handle of each type for the second. */
    for (int round = 0; round < 2; round++) {
        memcpy(destroyed, latest_handles, sizeof destroyed);
        for (const struct scenario *it = start_sweep(); it; it = it->next)
            run_scenario(it, with_mistakes);
    }
}
