/* The functions that a driver supplies to kernels: printf, assert, malloc and free, and a graph's conditions. */
#include "isa/floats.h"
#include "isa/isa.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_TEXT = 4096, MAX_OUTPUT = 16384 };

static uint64_t argument(struct warp *warp, unsigned lane, const struct signature *passed, unsigned index)
{
    const struct passed *item = &passed->items[passed->result_count + index];
    struct undefined undefined;
    uint64_t value = 0;
    ptx_read_passed(warp, lane, item, &value, item->size ? item->size : sizeof value, &undefined);
    if (undefined.origin)
        ptx_report_undefined(warp, lane, undefined.origin, "is given to a function of the driver");
    return value;
}

static uint64_t load(struct warp *warp, unsigned lane, uint64_t address, unsigned size)
{
    struct undefined undefined;
    uint64_t value = 0;
    ptx_read(warp, lane, SPACE_GENERIC, address, size, ACCESS_READ, &value, &undefined);
    if (undefined.origin)
        ptx_report_undefined(warp, lane, undefined.origin, "is printed");
    return value;
}

/* At most `size` - 1 characters. */
static char *read_text(struct warp *warp, unsigned lane, uint64_t address, char *text, size_t size)
{
    size_t length = 0;
    while (length + 1 < size && (text[length] = (char)load(warp, lane, address + length, 1)))
        length++;
    text[length] = 0;
    return text;
}

struct printer {
    struct warp *warp;
    unsigned lane;
    uint64_t arguments;
    int count;
    char output[MAX_OUTPUT];
    size_t length;
};

static uint64_t next_argument(struct printer *printer, unsigned size)
{
    printer->arguments = ptx_align_up(printer->arguments, size) + size;
    printer->count++;
    return load(printer->warp, printer->lane, printer->arguments - size, size);
}

/* A width or a precision. */
static int read_number(struct printer *printer, const char **at)
{
    char *end;
    if (**at == '*')
        return (*at)++, (int)next_argument(printer, 4);
    long number = **at >= '0' && **at <= '9' ? strtol(*at, &end, 10) : (end = (char *)*at, 0);
    *at = end;
    return number < MAX_OUTPUT ? (int)number : MAX_OUTPUT;
}

/* The host's printf does the work, with a specification that is built here from checked parts. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"

/* From after the '%'. Gives what follows the conversion. What is none is printed as it stands. */
static const char *convert(struct printer *printer, const char *start)
{
    int flag_count = (int)strspn(start, "-+ #0");
    const char *at = start + flag_count;
    int width = read_number(printer, &at), precision = *at == '.' ? (at++, read_number(printer, &at)) : -1;
    width = width > MAX_OUTPUT ? MAX_OUTPUT : width < -MAX_OUTPUT ? -MAX_OUTPUT : width;
    precision = precision > MAX_OUTPUT ? MAX_OUTPUT : precision;
    unsigned bits = strncmp(at, "hh", 2) == 0 ? 8 : *at == 'h' ? 16 : *at && strchr("lzjt", *at) ? 64 : 32;
    at += strspn(at, "hlzjtL");
    char kind = *at, specification[32], text[MAX_TEXT], *to = printer->output + printer->length;
    size_t room = MAX_OUTPUT - printer->length;
    bool is_integer = kind && strchr("diouxX", kind);
    snprintf(specification, sizeof specification, "%%%.*s*.*%s%c", flag_count < 8 ? flag_count : 8, start,
             is_integer ? "ll" : "", kind);
    int length;
    if (is_integer) {
        uint64_t value = next_argument(printer, bits == 64 ? 8 : 4);
        length = snprintf(to, room, specification, width, precision,
                          kind == 'd' || kind == 'i' ? sign_extended(value, bits) : (long long)low_bits(value, bits));
    } else if (kind && strchr("fFeEgGaA", kind)) {
        length = snprintf(to, room, specification, width, precision, as_f64(next_argument(printer, 8)));
    } else if (kind == 'c') {
        length = snprintf(to, room, specification, width, -1, (int)next_argument(printer, 4));
    } else if (kind == 'p') {
        length = snprintf(to, room, specification, width, -1,
                          (void *)(uintptr_t)next_argument(printer, 8)); /* NOLINT(performance-no-int-to-ptr) */
    } else if (kind == 's') {
        uint64_t address = next_argument(printer, 8);
        size_t size = precision >= 0 && precision < MAX_TEXT ? precision + 1 : MAX_TEXT;
        length = snprintf(to, room, specification, width, precision,
                          address ? read_text(printer->warp, printer->lane, address, text, size) : "(null)");
    } else {
        length = snprintf(to, room, "%%%.*s", kind == '%' ? 0 : (int)(at - start) + 1, start);
    }
    printer->length += length < 0 ? 0 : (size_t)length < room ? (size_t)length : room - 1;
    return at + (kind != 0);
}

#pragma GCC diagnostic pop

/* As on a device, the result is the number of arguments. */
static void print(struct warp *warp, unsigned lane, const struct signature *passed)
{
    struct grid *grid = grid_of(warp);
    struct printer printer = {.warp = warp, .lane = lane, .arguments = argument(warp, lane, passed, 1)};
    uint64_t address = argument(warp, lane, passed, 0);
    char format[MAX_OUTPUT] = "";
    if (address)
        read_text(warp, lane, address, format, sizeof format);
    for (const char *at = format; *at && printer.length + 1 < MAX_OUTPUT;)
        if (*at == '%')
            at = convert(&printer, at + 1);
        else
            printer.output[printer.length++] = *at++;
    ptx_lock(&grid->lock);
    grid->launch.host->print(grid->launch.data, printer.output, printer.length);
    ptx_unlock(&grid->lock);
    warp->block->cluster->has_progressed = true;
    ptx_write_passed(warp, lane, passed->items, &(int32_t){address ? printer.count : -1}, NULL);
}

static void fail_assertion(struct warp *warp, unsigned lane, const struct signature *passed)
{
    char condition[1024], file[512], function[512];
    read_text(warp, lane, argument(warp, lane, passed, 0), condition, sizeof condition);
    read_text(warp, lane, argument(warp, lane, passed, 1), file, sizeof file);
    read_text(warp, lane, argument(warp, lane, passed, 3), function, sizeof function);
    ptx_fault(warp, lane, PTX_ASSERTION, "%s:%u: %s: Assertion `%s` failed.", file,
              (unsigned)argument(warp, lane, passed, 2), function, condition);
}

uint64_t ptx_allocate_in_kernel(struct warp *warp, uint64_t size)
{
    struct grid *grid = grid_of(warp);
    origin_id *origin = ptx_known_origin(warp, grid);
    if (!*origin)
        *origin = ptx_origin_at(warp, "malloc");
    ptx_lock(ptx_heap_lock(grid->launch.heap));
    uint64_t address = ptx_heap_allocate(grid->launch.heap, size, *origin);
    ptx_unlock(ptx_heap_lock(grid->launch.heap));
    if (address == UINT64_MAX)
        ptx_jump_for_memory();
    warp->block->cluster->has_progressed |= address != 0;
    return address;
}

static void allocate(struct warp *warp, unsigned lane, const struct signature *passed)
{
    uint64_t address = ptx_allocate_in_kernel(warp, argument(warp, lane, passed, 0));
    ptx_write_passed(warp, lane, passed->items, &address, NULL);
}

void ptx_free_in_kernel(struct warp *warp, unsigned lane, uint64_t address)
{
    struct grid *grid = grid_of(warp);
    ptx_lock(ptx_heap_lock(grid->launch.heap));
    bool is_valid = !address || ptx_heap_release(grid->launch.heap, address);
    ptx_unlock(ptx_heap_lock(grid->launch.heap));
    if (!is_valid)
        ptx_fault(warp, lane, PTX_BAD_ADDRESS, "free of address 0x%llx, which was freed already or is not from malloc",
                  (unsigned long long)address);
}

static void release(struct warp *warp, unsigned lane, const struct signature *passed)
{
    ptx_free_in_kernel(warp, lane, argument(warp, lane, passed, 0));
}

static void set_condition(struct warp *warp, unsigned lane, const struct signature *passed)
{
    struct grid *grid = grid_of(warp);
    uint64_t handle = argument(warp, lane, passed, 0), value = argument(warp, lane, passed, 1);
    ptx_lock(&grid->lock);
    bool is_valid = grid->launch.host->set_condition(grid->launch.data, handle, value);
    ptx_unlock(&grid->lock);
    if (!is_valid)
        ptx_fault(warp, lane, PTX_BAD_ADDRESS, "cudaGraphSetConditional of 0x%llx, which is no conditional handle",
                  (unsigned long long)handle);
}

ptx_builtin *ptx_find_builtin(const struct symbol *declaration)
{
    static const struct {
        const char *name;
        ptx_builtin *run;
        uint32_t result_count, count, sizes[5];
    } builtins[] = {
        {"vprintf", print, 1, 3, {4, 8, 8}},
        {"__assertfail", fail_assertion, 0, 5, {8, 8, 4, 8, 8}},
        {"malloc", allocate, 1, 2, {8, 8}},
        {"free", release, 0, 1, {8}},
        {"cudaGraphSetConditional", set_condition, 0, 2, {8, 4}},
        {"__cudaCDP2GetParameterBufferV2", ptx_get_parameter_buffer, 1, 5, {8, 8, 12, 12, 4}},
        {"__cudaCDP2LaunchDeviceV2", ptx_launch_child, 1, 3, {4, 8, 8}},
        {"__simExchangeLastError", ptx_exchange_last_error, 1, 2, {4, 4}},
    };
    const struct signature *signature = &declaration->function.signature;
    for (size_t i = 0; i < COUNT_OF(builtins); i++) {
        bool fits = strcmp(declaration->name, builtins[i].name) == 0 && signature->count == builtins[i].count &&
                    signature->result_count == builtins[i].result_count;
        for (uint32_t j = 0; fits && j < signature->count; j++)
            fits = signature->items[j].size == builtins[i].sizes[j];
        if (fits)
            return builtins[i].run;
    }
    return NULL;
}
