/* A loop of small kernels whose arguments change every round. Two more lines make it several times faster. */
#include "example.h"

enum { LAYERS = 100 };

int main(void)
{
    gpuc_context context;
    gpuc_stream stream;
    start(&context, &stream);
    gpuc_kernel step = load_kernel(context, PTX_DIR "chain.fatbin", "chain_step");
    uint32_t results[2], tokens = is_simulated() ? 10 : 500;

    for (int batched = 0; batched < 2; batched++) {
        gpuc_buffer state = zeros(context, stream, sizeof(uint32_t));
        double begun = now_ms();
        for (uint32_t token = 0; token < tokens; token++) {
            if (batched)
                check(gpuc_batch_begin(stream));
            for (uint32_t layer = 0; layer < LAYERS; layer++) {
                check(GPUC_LAUNCH(stream, step, GPUC_GRID(1, 1), state, token ^ layer));
            }
            if (batched)
                check(gpuc_batch_end(stream));
            fetch(stream, state, &results[batched], sizeof *results);
        }
        printf("%-8s result %08x", batched ? "batched" : "plain", results[batched]);
        print_time_each(begun, (int)tokens * LAYERS);
    }

    gpuc_batch_info info = {.struct_size = sizeof info};
    check(gpuc_batch_get_info(stream, &info));
    printf("of the batches' parts, %d went call by call, %d built a graph, and %d patched one\n", (int)info.plain,
           (int)info.builds, (int)info.hits);
    return results[0] != results[1] || info.hits < tokens;
}
