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

static char *bytes_in_frame(const struct lane *lane, uint32_t frame, const struct passed *item)
{
    return lane->stack + frame + item->variable->variable.offset;
}

void ptx_read_passed(const struct warp *warp, unsigned lane, const struct passed *item, void *bytes, uint32_t size)
{
    if (item->variable && size)
        memcpy(bytes, bytes_in_frame(&warp->lanes[lane], warp->lanes[lane].frame, item), size);
    for (unsigned i = 0, count = item->value.count; i < count; i++)
        memcpy((char *)bytes + i * size / count, &(uint64_t){read_element(warp, &item->value, i, lane)}, size / count);
}

void ptx_write_passed(struct warp *warp, unsigned lane, const struct passed *item, const void *bytes)
{
    if (item->variable && item->size)
        memcpy(bytes_in_frame(&warp->lanes[lane], warp->lanes[lane].frame, item), bytes, item->size);
    for (unsigned i = 0, count = item->value.count; i < count; i++) {
        uint64_t value = 0;
        memcpy(&value, (const char *)bytes + i * item->size / count, item->size / count);
        write_element(warp, &item->value, i, lane, value);
    }
}

/* Values wait here while the lane changes frames. Each has the size that the callee gives it. */
static char *gather(struct warp *warp, unsigned lane, const struct passed *from, const struct passed *sizes,
                    uint32_t count)
{
    struct worker *worker = warp->worker;
    size_t total = 1;
    for (uint32_t i = 0; i < count; i++)
        total += sizes[i].size;
    if (total > worker->passing_size)
        worker->passing = ptx_resize(worker->passing, worker->passing_size = total);
    for (uint32_t i = 0, at = 0; i < count; at += sizes[i++].size)
        ptx_read_passed(warp, lane, &from[i], worker->passing + at, sizes[i].size);
    return worker->passing;
}

static void scatter(struct warp *warp, unsigned lane, const struct passed *to, uint32_t count, const char *bytes)
{
    for (uint32_t i = 0; i < count; bytes += to[i++].size)
        ptx_write_passed(warp, lane, &to[i], bytes);
}

static void enter(struct warp *warp, const struct instruction *in, unsigned index, const struct function *callee)
{
    struct lane *lane = &warp->lanes[index];
    uint32_t row_count = (callee->rows_size - ROW_FIRST_REGISTER) / ROW_BYTES, results = callee->signature.result_count;
    uint32_t argument_count = callee->signature.count - results, saved_size = row_count * sizeof(uint32_t);
    if (warp->depth == PTX_MAX_CALL_DEPTH || lane->saved_size + saved_size > PTX_MAX_SAVED)
        ptx_fault(warp, index, PTX_BAD_ADDRESS,
                  "stack overflow: calls are nested %u deep, and the limits are %d calls and %d MiB of saved registers",
                  warp->depth + 1, PTX_MAX_CALL_DEPTH, PTX_MAX_SAVED >> 20);
    const struct passed *parameters = callee->signature.items + results;
    const char *arguments = gather(warp, index, in->call->passed.items + results, parameters, argument_count);
    uint32_t top = lane->top, frame = ptx_align_up(top, callee->frame_alignment);
    ptx_set_stack(warp, index, (uint64_t)frame + callee->frame_size);

    struct activation *activation = ptx_resize(NULL, sizeof *activation + saved_size);
    *activation = (struct activation){lane->activation, in, lane->frame, top, lane->saved_size, row_count};
    for (uint32_t i = 0; i < row_count; i++)
        activation->rows[i] = row_of(warp, ROW_FIRST_REGISTER + i * ROW_BYTES)[index];
    lane->activation = activation;
    lane->frame = frame;
    lane->saved_size += saved_size;
    warp->in_call |= 1U << index;
    scatter(warp, index, parameters, argument_count, arguments);
    ptx_send(warp, 1U << index, callee->first, warp->depth + 1);
}

static void leave(struct warp *warp, unsigned index, const struct signature *signature)
{
    struct lane *lane = &warp->lanes[index];
    struct activation *activation = lane->activation;
    const char *results = gather(warp, index, signature->items, signature->items, signature->result_count);
    for (uint32_t i = 0; i < activation->row_count; i++)
        row_of(warp, ROW_FIRST_REGISTER + i * ROW_BYTES)[index] = activation->rows[i];
    lane->activation = activation->caller;
    lane->frame = activation->frame;
    lane->top = activation->top;
    lane->saved_size = activation->saved_size;
    warp->in_call &= ~((uint32_t)!lane->activation << index);
    scatter(warp, index, activation->call->call->passed.items, signature->result_count, results);
    ptx_send(warp, 1U << index, activation->call + 1 - grid_of(warp)->program->code, warp->depth - 1);
    free(activation);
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
    FOR_EACH_LANE (lane, warp->active) {
        const struct function *callee =
            in->call->callee ? &in->call->callee->definition->function : function_at(warp, in->call, lane);
        if (callee->builtin)
            callee->builtin(warp, lane, &in->call->passed);
        else if (in->call->callee && !in->call->callee->definition->is_defined)
            ptx_fault(warp, lane, PTX_BAD_INSTRUCTION, "the simulator does not support %.200s", in->call->callee->name);
        else
            enter(warp, in, lane, callee);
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
    FOR_EACH_LANE (lane, warp->active)
        leave(warp, lane, &in->function->function.signature);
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
        uint64_t address = ptx_align_up(LOCAL_START + warp->lanes[lane].top, alignment > 16 ? alignment : 16);
        ptx_set_stack(warp, lane, size > PTX_MAX_STACK ? size : address - LOCAL_START + size);
        write_operand(warp, in, 0, lane, address);
    }
}

static void save_stack(struct warp *warp, const struct instruction *in)
{
    FOR_EACH_LANE (lane, warp->active)
        write_operand(warp, in, 0, lane, LOCAL_START + warp->lanes[lane].top);
}

static void restore_stack(struct warp *warp, const struct instruction *in)
{
    FOR_EACH_LANE (index, warp->active) {
        struct lane *lane = &warp->lanes[index];
        uint32_t top = read_operand(warp, in, 0, index) - LOCAL_START;
        if (top > lane->top || top < lane->frame + in->function->function.frame_size)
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

const struct opcode ptx_refuse = {.run = refuse, .text = "not supported"};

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
