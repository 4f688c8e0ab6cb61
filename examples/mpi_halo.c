/* mpirun -n 2 mpi_halo [KIND]: a Jacobi stencil in bands of rows, whose halos travel while the interior is computed. */
#include "memory_kind.h"

#include <mpi.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

enum { WIDTH = 512, ROWS = 32, STEPS = 50, ROW = WIDTH * sizeof(float), BAND = (ROWS + 2) * ROW };

static int rank, ranks;
static gpuc_kernel jacobi;

static bool is_cuda_aware(void)
{
#ifdef OMPI_HAVE_MPI_EXT_CUDA
    return !is_simulated() && MPIX_Query_cuda_support();
#else
    return false;
#endif
}

/* Rows count from the upper halo, 0, to the lower, ROWS + 1. */
static void relax(gpuc_stream stream, gpuc_buffer to, gpuc_buffer from, int row, int rows)
{
    check(GPUC_LAUNCH(stream, jacobi, GPUC_ITEMS(rows * WIDTH), to, from, (int)WIDTH, row * WIDTH, rows * WIDTH));
}

/* MPI knows of no stream, so the edges must be done before it is called. `pinned` is null unless it needs a detour. */
static void exchange(gpuc_stream stream, gpuc_buffer band, gpuc_buffer pinned)
{
    const int neighbours[] = {rank ? rank - 1 : MPI_PROC_NULL, rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL};
    const size_t edges[] = {ROW, ROWS * ROW}, halos[] = {0, (ROWS + 1) * ROW};
    gpuc_buffer shown = pinned.id ? pinned : band;
    for (int side = 0; side < 2 && pinned.id; side++)
        check(gpuc_buffer_copy(stream, pinned, edges[side], band, edges[side], ROW));
    check(gpuc_stream_sync(stream));
    for (int side = 0; side < 2; side++)
        MPI_Sendrecv(pointer_to(shown, edges[side]), WIDTH, MPI_FLOAT, neighbours[side], 0,
                     pointer_to(shown, halos[!side]), WIDTH, MPI_FLOAT, neighbours[!side], 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
    for (int side = 0; side < 2 && pinned.id; side++)
        if (neighbours[side] != MPI_PROC_NULL)
            check(gpuc_buffer_copy(stream, band, halos[side], pinned, halos[side], ROW));
    check(gpuc_stream_sync(stream));
}

/* Two copies of the whole plate, with its fixed first and last row. */
static float *new_plates(size_t cells)
{
    float *plates = malloc(2 * cells * sizeof *plates);
    if (!plates)
        exit(1);
    for (size_t i = 0; i < cells; i++)
        plates[i] = plates[cells + i] = (float)(iterated(i + 1, 2) % 1000);
    return plates;
}

static void solve_on_cpu(float *plates, size_t cells)
{
    for (int step = 0; step < STEPS; step++) {
        float *from = plates + step % 2 * cells, *to = plates + (step + 1) % 2 * cells;
        for (size_t at = WIDTH; at < cells - WIDTH; at++)
            if (at % WIDTH && at % WIDTH < WIDTH - 1)
                to[at] = 0.25F * (from[at - 1] + from[at + 1] + from[at - WIDTH] + from[at + WIDTH]);
    }
}

int main(int argc, char **argv)
{
    const char *kind = argc > 1 ? argv[1] : "device";
    gpuc_context context;
    gpuc_stream edges, interior;
    start(&context, &interior);
    check(gpuc_stream_create(context, GPUC_DESC(gpuc_stream_desc, .priority = -1), &edges));
    check(gpuc_context_push(context)); /* MPI works in the current context */
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    jacobi = load_kernel(context, PTX_DIR "jacobi.ptx", "jacobi");
    gpuc_buffer bands[2], pinned = is_cuda_aware() ? (gpuc_buffer){0} : zeros_of_kind(context, edges, "pinned", BAND);
    if (pinned.id && !rank)
        printf("%s, so the halos go through pinned memory.\n",
               is_simulated() ? "This is the simulator" : "This MPI is not CUDA-aware");

    size_t cells = ((size_t)ranks * ROWS + 2) * WIDTH;
    float *plates = new_plates(cells), *own = plates + (size_t)rank * ROWS * WIDTH;
    for (int i = 0; i < 2; i++) {
        bands[i] = zeros_of_kind(context, edges, kind, BAND);
        check(gpuc_buffer_write(edges, bands[i], 0, own, BAND));
    }
    check(gpuc_stream_sync(edges));
    for (int step = 0; step < STEPS; step++) {
        gpuc_buffer from = bands[step % 2], to = bands[(step + 1) % 2];
        relax(edges, to, from, 1, 1);
        relax(edges, to, from, ROWS, 1);
        relax(interior, to, from, 2, ROWS - 2);
        exchange(edges, to, pinned);
        check(gpuc_stream_sync(interior));
    }

    static float result[BAND / sizeof(float)];
    fetch(edges, bands[STEPS % 2], result, sizeof result);
    solve_on_cpu(plates, cells);
    int wrong = 0;
    for (size_t i = 0; i < BAND / sizeof(float); i++)
        wrong += result[i] != own[STEPS % 2 * cells + i];
    printf("rank %d of %d: %d steps on %s memory, %d cells wrong\n", rank, ranks, STEPS, kind, wrong);
    free(plates);
    MPI_Finalize();
    return wrong != 0;
}
