/* Branches, calls and the stack. A call saves the registers that the callee will use, since all functions share rows.
 */
#include "isa/isa.h"

#include <stdlib.h>
#include <string.h>

static void branch(struct warp *warp, const struct instruction *in)
{
    ptx_jump(warp, warp->active, in->rows[0]);
}

static void branch_by_index(struct warp *warp, const struct instruction *in)
{
    FOR_EACH_LANE (lane, warp->active) {
        uint32_t index = read_operand(warp, in, 0, lane), count = in->symbol->targets.count;
        if (index >= count)
            ptx_fault(warp, lane, PTX_BAD_CALL, "a branch to target %u, of only %u", index, count);
        ptx_jump(warp, 1U << lane, in->symbol->targets.labels[index]);
    }
}

static struct memory_at in_frame(const struct warp *warp, unsigned lane, uint32_t frame, const struct passed *item)
{
    return in_stack(warp, lane, frame + item->variable->variable.offset);
}

void ptx_read_passed(struct warp *warp, unsigned lane, const struct passed *item, void *bytes, uint32_t size,
                     struct undefined *undefined)
{
    undefined->origin = 0;
    if (item->variable && size) {
        struct memory_at at = in_frame(warp, lane, warp->frames[lane], item);
        memcpy(bytes, at.bytes, size);
        ptx_load_undefined(warp, &at, size <= MAX_ACCESS ? size : 0, undefined);
    }
    for (unsigned i = 0, count = item->value.count; i < count; i++)
        memcpy((char *)bytes + i * size / count, &(uint64_t){read_element(warp, &item->value, i, lane)}, size / count);
    if (item->value.count)
        ptx_pack_undefined(warp, &item->value, lane, size / item->value.count, undefined);
}

void ptx_write_passed(struct warp *warp, unsigned lane, const struct passed *item, const void *bytes,
                      const struct undefined *undefined)
{
    if (item->variable && item->size) {
        struct memory_at at = in_frame(warp, lane, warp->frames[lane], item);
        memcpy(at.bytes, bytes, item->size);
        ptx_store_undefined(warp, lane, &at, item->size, undefined);
    }
    for (unsigned i = 0, count = item->value.count; i < count; i++) {
        uint64_t value = 0;
        memcpy(&value, (const char *)bytes + i * item->size / count, item->size / count);
        write_element(warp, &item->value, i, lane, value);
    }
    if (item->value.count)
        ptx_unpack_undefined(warp, &item->value, lane, item->size / item->value.count, false, undefined);
}

/* Each value has the size that the callee gives it. */
struct passing {
    const struct passed *from, *to, *sizes;
    uint32_t count, lanes;
};

static bool is_between_frames(const struct passing *it, uint32_t i)
{
    return it->from[i].variable && it->to[i].variable;
}

struct waiting_value {
    struct undefined undefined;
    char bytes[MAX_ACCESS];
};

/* Values in registers wait in the worker's room while the lanes change frames. */
static void gather(struct warp *warp, const struct passing *it)
{
    struct worker *worker = warp->worker;
    for (uint32_t i = 0; i < it->count; i++) {
        if (is_between_frames(it, i))
            continue;
        if (it->count > worker->passing_count) {
            worker->passing = ptx_resize(worker->passing, it->count * sizeof(struct waiting_value[WARP_SIZE]));
            worker->passing_count = it->count;
        }
        FOR_EACH_LANE (lane, it->lanes) {
            struct waiting_value *value = &worker->passing[i * WARP_SIZE + lane];
            ptx_read_passed(warp, lane, &it->from[i], value->bytes, it->sizes[i].size, &value->undefined);
        }
    }
}

static inline void copy_between_frames(const struct warp *warp, const struct passing *it, uint32_t i,
                                       const uint32_t *old_frames, size_t size)
{
    FOR_EACH_LANE (lane, it->lanes) {
        struct memory_at to = in_frame(warp, lane, warp->frames[lane], &it->to[i]);
        struct memory_at from = in_frame(warp, lane, old_frames[lane], &it->from[i]);
        memcpy(to.bytes, from.bytes, size);
        if (to.definedness && is_defined(from.definedness, from.offset, size))
            set_bits(to.definedness->bits, to.offset, to.offset + size, true);
        else if (to.definedness)
            ptx_copy_definedness(to.definedness, to.offset, from.definedness, from.offset, size);
    }
}

static void scatter(struct warp *warp, const struct passing *it, const uint32_t *old_frames)
{
    for (uint32_t i = 0; i < it->count; i++) {
        size_t size = it->sizes[i].size;
        if (!is_between_frames(it, i)) {
            FOR_EACH_LANE (lane, it->lanes) {
                const struct waiting_value *value = &warp->worker->passing[i * WARP_SIZE + lane];
                ptx_write_passed(warp, lane, &it->to[i], value->bytes, &value->undefined);
            }
        } else if (size == 4) {
            copy_between_frames(warp, it, i, old_frames, 4);
        } else if (size == 8) {
            copy_between_frames(warp, it, i, old_frames, 8);
        } else {
            copy_between_frames(warp, it, i, old_frames, size);
        }
    }
}

static struct activation *save(struct warp *warp, const struct instruction *in, uint32_t lanes, uint32_t rows_size)
{
    uint32_t saved_size = 0;
    FOR_EACH_LANE (lane, warp->depth ? lanes : 0)
        saved_size =
            warp->activations[lane]->saved_size > saved_size ? warp->activations[lane]->saved_size : saved_size;
    saved_size += rows_size / WARP_SIZE;
    if (warp->depth == PTX_MAX_CALL_DEPTH || saved_size > PTX_MAX_SAVED)
        ptx_fault(warp, __builtin_ctz(lanes), PTX_BAD_ADDRESS,
                  "stack overflow: calls are nested %u deep, and the limits are %d calls and %d MiB of saved registers",
                  warp->depth + 1, PTX_MAX_CALL_DEPTH, PTX_MAX_SAVED >> 20);
    struct activation *it = ptx_resize(NULL, sizeof *it + rows_size);
    it->call = in;
    it->lanes = lanes;
    it->rows_size = rows_size;
    it->saved_size = saved_size;
    it->undefined = ptx_save_undefined(warp, lanes, rows_size);
    memcpy(it->callers, warp->activations, sizeof it->callers);
    memcpy(it->frames, warp->frames, sizeof it->frames);
    memcpy(it->tops, warp->tops, sizeof it->tops);
    memcpy(it->rows, row_of(warp, ROW_FIRST_REGISTER), rows_size);
    return it;
}

static void enter(struct warp *warp, const struct instruction *in, uint32_t lanes, const struct function *callee)
{
    uint32_t results = callee->signature.result_count, spare = callee->frame_alignment - 1;
    const struct passed *parameters = callee->signature.items + results;
    struct passing arguments = {in->call->passed.items + results, parameters, parameters,
                                callee->signature.count - results, lanes};
    if (!warp->stacks)
        ptx_grow_stacks(warp, __builtin_ctz(lanes), callee->frame_size);
    gather(warp, &arguments);
    struct activation *activation = save(warp, in, lanes, callee->rows_size - ROW_FIRST_REGISTER);
    FOR_EACH_LANE (lane, lanes)
        warp->activations[lane] = activation;
    FOR_EACH_LANE (lane, lanes) {
        warp->frames[lane] = (warp->tops[lane] + spare) & ~spare;
        ptx_set_stack(warp, lane, (uint64_t)warp->frames[lane] + callee->frame_size);
        ptx_undefine_stack(warp, lane, warp->frames[lane]);
    }
    scatter(warp, &arguments, activation->frames);
    ptx_send(warp, lanes, callee->first, warp->depth + 1);
}

/* The lanes share their call. */
static void leave(struct warp *warp, uint32_t lanes, const struct signature *signature)
{
    const struct activation *activation = warp->activations[__builtin_ctz(lanes)];
    struct passing results = {signature->items, activation->call->call->passed.items, signature->items,
                              signature->result_count, lanes};
    uint32_t frames[WARP_SIZE];
    memcpy(frames, warp->frames, sizeof frames);
    gather(warp, &results);
    for (uint32_t at = 0; at < activation->rows_size; at += ROW_BYTES)
        ptx_vector_unit->copy(row_of(warp, ROW_FIRST_REGISTER + at), lanes, activation->rows[at / ROW_BYTES]);
    ptx_restore_undefined(warp, lanes, activation->rows_size, activation->undefined);
    ptx_vector_unit->copy(warp->frames, lanes, activation->frames);
    ptx_vector_unit->copy(warp->tops, lanes, activation->tops);
    scatter(warp, &results, frames);
    ptx_send(warp, lanes, activation->call + 1 - warp->code, warp->depth - 1);
    ptx_end_call(warp, lanes);
}

static const struct function *function_at(struct warp *warp, const struct call *call, unsigned lane)
{
    const struct ptx_program *program = grid_of(warp)->program;
    uint64_t address = read_row(warp, call->target, lane), index = (address - PTX_FUNCTION_WINDOW) / 16;
    const struct symbol *symbol =
        address % 16 == 0 && index < program->function_count ? program->functions[index] : NULL;
    if (!symbol || !symbol->function.is_address_taken || symbol->function.is_kernel || symbol->definition != symbol ||
        !(symbol->is_defined || symbol->function.builtin))
        ptx_fault(warp, lane, PTX_BAD_CALL, "a call of address 0x%llx, which is no function of this module",
                  (unsigned long long)address);
    if (!ptx_signatures_match(&call->passed, &symbol->function.signature))
        ptx_fault(warp, lane, PTX_BAD_CALL, "a call through a pointer that does not fit the parameters of %.200s",
                  symbol->name);
    return &symbol->function;
}

static void call_function(struct warp *warp, const struct instruction *in)
{
    warp->budget--;
    if (!in->call->callee)
        ptx_demand_defined(warp, in->call->target, 64, warp->active, "decides which function is called");
    for (uint32_t left = warp->active, lanes; left; left &= ~lanes) {
        const struct symbol *named = in->call->callee;
        unsigned first = __builtin_ctz(left);
        const struct function *callee = named ? &named->definition->function : function_at(warp, in->call, first);
        lanes = left;
        FOR_EACH_LANE (lane, named ? 0 : left)
            lanes ^= (uint32_t)(read_row(warp, in->call->target, lane) != read_row(warp, in->call->target, first))
                     << lane;
        if (callee->builtin)
            FOR_EACH_LANE (lane, lanes)
                callee->builtin(warp, lane, &in->call->passed);
        else if (named && !named->definition->is_defined)
            ptx_fault(warp, first, PTX_BAD_INSTRUCTION, "the simulator does not support %.200s", named->name);
        else
            enter(warp, in, lanes, callee);
    }
}

static void exit_thread(struct warp *warp, const struct instruction *in)
{
    (void)in;
    ptx_exit(warp, warp->active);
}

static void return_to_caller(struct warp *warp, const struct instruction *in)
{
    if (in->function->function.is_kernel) {
        exit_thread(warp, in);
        return;
    }
    for (uint32_t left = warp->active, lanes; left; left &= ~lanes) {
        lanes = left & warp->activations[__builtin_ctz(left)]->lanes;
        leave(warp, lanes, &in->function->function.signature);
    }
}

static void trap(struct warp *warp, const struct instruction *in)
{
    ptx_fault(warp, __builtin_ctz(warp->active), PTX_TRAP, "the kernel ran %s", in->op->text);
}

static void refuse(struct warp *warp, const struct instruction *in)
{
    ptx_fault(warp, __builtin_ctz(warp->active), PTX_BAD_INSTRUCTION, "the simulator does not support %s", in->refusal);
}

static void sleep_a_while(struct warp *warp, const struct instruction *in)
{
    (void)in;
    ptx_note_poll(warp, true);
}

static void allocate_on_stack(struct warp *warp, const struct instruction *in)
{
    FOR_EACH_LANE (lane, warp->active) {
        uint64_t size = low_bits(read_operand(warp, in, 1, lane), in->op->types[0]->bits);
        uint32_t alignment = read_operand(warp, in, 2, lane);
        uint64_t address = ptx_align_up(LOCAL_START + warp->tops[lane], alignment > 16 ? alignment : 16);
        ptx_set_stack(warp, lane, size > PTX_MAX_STACK ? size : address - LOCAL_START + size);
        ptx_undefine_stack(warp, lane, address - LOCAL_START);
        write_operand(warp, in, 0, lane, address);
    }
}

static void save_stack(struct warp *warp, const struct instruction *in)
{
    FOR_EACH_LANE (lane, warp->active)
        write_operand(warp, in, 0, lane, LOCAL_START + warp->tops[lane]);
}

static void restore_stack(struct warp *warp, const struct instruction *in)
{
    FOR_EACH_LANE (index, warp->active) {
        uint32_t top = read_operand(warp, in, 0, index) - LOCAL_START;
        if (top > warp->tops[index] || top < warp->frames[index] + in->function->function.frame_size)
            ptx_fault(warp, index, PTX_BAD_ADDRESS, "stackrestore was given what stacksave did not give in this call");
        ptx_set_stack(warp, index, top);
    }
}

static void stop_here(struct warp *warp)
{
    warp->block->cluster->has_stopped = true;
    ptx_suspend(warp, &warp->at_stop);
}

/* Only the blocks that are the last to run can still be running when the dependent launch starts. */
static void let_dependents_start(struct warp *warp, const struct instruction *in)
{
    (void)in;
    const struct grid *grid = grid_of(warp);
    uint64_t blocks_left = (grid->cluster_count - warp->block->cluster->number) * grid->cluster_blocks;
    warp->block->has_triggered = true;
    if (grid->stop == PTX_STOP_AT_TRIGGER && blocks_left <= grid->launch.resident_blocks)
        stop_here(warp);
}

static void wait_for_prerequisites(struct warp *warp, const struct instruction *in)
{
    (void)in;
    if (grid_of(warp)->stop == PTX_STOP_AT_WAIT)
        stop_here(warp);
}

const struct opcode ptx_refuse = {.run = refuse, .flow = FLOW_ACTS, .text = "not supported"};

const struct form ptx_control_forms[] = {
    {"bra uni?", "label", branch, NULL},
    {"brx idx uni?", "u32 targets", branch_by_index, NULL},
    {"call uni?", "call", call_function, NULL},
    {"ret uni?", "", return_to_caller, NULL},
    {"exit", "", exit_thread, NULL},
    {"trap|brkpt", "", trap, NULL},
    {"nanosleep u32", "0", sleep_a_while, NULL},
    {"alloca u32|u64", "=0 0 u32?", allocate_on_stack, NULL},
    {"stacksave u32|u64", "=0", save_stack, NULL},
    {"stackrestore u32|u64", "0", restore_stack, NULL},
    {"griddepcontrol launch_dependents", "", let_dependents_start, NULL},
    {"griddepcontrol wait", "", wait_for_prerequisites, NULL},
    {"pmevent mask?", "u32", ptx_do_nothing, NULL},
    {"setmaxnreg inc|dec sync aligned u32", "0", ptx_do_nothing, NULL},
    {0},
};
