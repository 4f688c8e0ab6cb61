/* Launches from a kernel. nvcc asks for a buffer, fills it with the parameters, and hands it back with a stream. */
#include "isa/isa.h"

#include <string.h>

/* The runtime's numbers. */
enum { TAIL_STREAM = 3, OUT_OF_MEMORY = 2, INVALID_CONFIGURATION = 9 };

enum { HEADER_SIZE = 64, MAX_PARAMS = 4096 };

/* What comes before the parameters, on the kernels' heap. */
struct header {
    uint64_t function;
    uint32_t grid[3], block[3];
    uint64_t shared_size;
};

static void read_argument(struct warp *warp, unsigned lane, const struct signature *passed, unsigned index, void *bytes,
                          uint32_t size)
{
    struct undefined undefined;
    ptx_read_passed(warp, lane, &passed->items[passed->result_count + index], bytes, size, &undefined);
    if (undefined.origin)
        ptx_report_undefined(warp, lane, undefined.origin, "is given to a launch");
}

static const struct symbol *kernel_at(struct warp *warp, unsigned lane, uint64_t address)
{
    const struct ptx_program *program = grid_of(warp)->program;
    uint64_t index = (address - PTX_FUNCTION_WINDOW) / 16;
    const struct symbol *symbol =
        address % 16 == 0 && index < program->function_count ? program->functions[index]->definition : NULL;
    if (!symbol || !symbol->function.is_kernel || !symbol->is_defined || symbol->function.params_size > MAX_PARAMS)
        ptx_fault(warp, lane, PTX_BAD_CALL,
                  "a launch of address 0x%llx, which is no kernel of this module with up to %d bytes of parameters",
                  (unsigned long long)address, MAX_PARAMS);
    return symbol;
}

void ptx_get_parameter_buffer(struct warp *warp, unsigned lane, const struct signature *passed)
{
    struct header header = {0};
    read_argument(warp, lane, passed, 0, &header.function, sizeof header.function);
    read_argument(warp, lane, passed, 1, header.grid, sizeof header.grid);
    read_argument(warp, lane, passed, 2, header.block, sizeof header.block);
    read_argument(warp, lane, passed, 3, &header.shared_size, sizeof(uint32_t));
    uint64_t size = kernel_at(warp, lane, header.function)->function.params_size;
    uint64_t address = ptx_allocate_in_kernel(warp, HEADER_SIZE + size), buffer = address ? address + HEADER_SIZE : 0;
    for (size_t i = 0; address && i < sizeof header; i += 8)
        ptx_write(warp, lane, SPACE_GENERIC, address + i, 8, (char *)&header + i, NULL);
    if (!address)
        warp->last_errors[lane] = OUT_OF_MEMORY;
    ptx_write_passed(warp, lane, passed->items, &buffer, NULL);
}

static void read_bytes(struct warp *warp, unsigned lane, uint64_t address, void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ptx_read(warp, lane, SPACE_GENERIC, address + i, 1, ACCESS_READ, (char *)bytes + i, NULL);
}

void ptx_launch_child(struct warp *warp, unsigned lane, const struct signature *passed)
{
    struct grid *grid = grid_of(warp);
    uint64_t buffer, stream;
    struct header header;
    char params[MAX_PARAMS];
    read_argument(warp, lane, passed, 0, &buffer, sizeof buffer);
    read_argument(warp, lane, passed, 1, &stream, sizeof stream);
    read_bytes(warp, lane, buffer - HEADER_SIZE, &header, sizeof header);
    struct ptx_child child = {kernel_at(warp, lane, header.function),
                              header.grid,
                              header.block,
                              header.shared_size,
                              params,
                              stream == TAIL_STREAM};
    read_bytes(warp, lane, buffer, params, child.kernel->function.params_size);
    ptx_free_in_kernel(warp, lane, buffer - HEADER_SIZE);

    ptx_lock(&grid->lock);
    uint32_t status = grid->launch.host->launch(grid->launch.data, &child) ? 0 : INVALID_CONFIGURATION;
    ptx_unlock(&grid->lock);
    if (status)
        warp->last_errors[lane] = status;
    ptx_write_passed(warp, lane, passed->items, &status, NULL);
}

void ptx_exchange_last_error(struct warp *warp, unsigned lane, const struct signature *passed)
{
    uint32_t before = warp->last_errors[lane], error;
    read_argument(warp, lane, passed, 0, &error, sizeof error);
    warp->last_errors[lane] = error;
    ptx_write_passed(warp, lane, passed->items, &before, NULL);
}
