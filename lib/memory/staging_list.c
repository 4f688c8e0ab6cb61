/* Checking lists of runs in a file or in host memory. */
#include "base/desc.h"
#include "base/output.h"
#include "memory/extents.h"
#include "memory/pointer.h"
#include "memory/staging.h"
#include "memory/transfer.h"

struct list {
    const gpuc_file_run *in_file; /* one of these two, unless it is empty */
    const gpuc_host_run *in_memory;
    size_t count;
    bool upload, is_of_file;
    int fd;
};

static gpuc_file_run run_at(const struct list *list, size_t i)
{
    if (list->is_of_file)
        return list->in_file[i];
    const gpuc_host_run *run = &list->in_memory[i];
    return (gpuc_file_run){run->buffer, run->offset, (uintptr_t)run->data, run->size};
}

static gpuc_status check_outer(const struct list *list, struct gp_context *context, uint64_t outer, size_t size)
{
    CHECK(gp_fits(outer, size, INT64_MAX - GP_FILE_BLOCK), GPUC_ERROR_OUT_OF_BOUNDS, "no %s has %zu bytes at %#llx",
          list->is_of_file ? "file" : "memory", size, (unsigned long long)outer);
    if (list->is_of_file)
        return GPUC_OK;
    REQUIRE(outer, "`data` is a null pointer");
    struct gp_pointer host;
    TRY(gp_pointer_describe(context, outer, &host));
    REQUIRE(!gp_kind_is_on_device(host.kind), "`data` points to device memory; use gpuc_buffer_copy_list()");
    return GPUC_OK;
}

static gpuc_status check_each(const struct list *list, const struct gp_submission *work, struct gp_staged_run *checked,
                              struct gp_extents *written, struct gp_extents *read, size_t *index)
{
    for (size_t i = 0; i < list->count; i++) {
        gpuc_file_run run = run_at(list, *index = i);
        struct gp_buffer *buffer;
        TRY(gp_handle_resolve(run.buffer.id, GP_BUFFER, "buffer", &buffer));
        TRY(gp_buffer_use(buffer, work, list->upload ? GP_WRITE : GP_READ, run.offset, run.size, "buffer"));
        if (!run.size)
            continue;
        TRY(check_outer(list, work->context, run.file_offset, run.size));
        uint8_t cuts = list->upload ? gp_copy_cuts(buffer, NULL) : gp_copy_cuts(NULL, buffer);
        checked[i] = (struct gp_staged_run){buffer->address + run.offset, run.file_offset, run.size, cuts};
        /* Offsets in a file are no addresses, so there only the destinations can overlap. */
        if (list->upload || !list->is_of_file)
            TRY(gp_extents_add_bytes(list->upload ? written : read, buffer, run.offset, run.size, i));
        if (!list->upload || !list->is_of_file)
            TRY(gp_extents_add(list->upload ? read : written, run.file_offset, run.size, i));
    }
    return GPUC_OK;
}

static gpuc_status check(const struct list *list, const struct gp_submission *work, struct gp_staged_run *checked)
{
    EXTENTS(written);
    EXTENTS(read);
    struct gp_saved_error failure;
    size_t index = 0;
    gp_runs_begin_checks(&failure);
    gpuc_status status = check_each(list, work, checked, &written, &read, &index);
    TRY(gp_runs_end_checks(&failure, status, index));
    return gp_extents_check_apart(&written, &read);
}

static gpuc_status transfer(gpuc_stream stream_handle, gpuc_staging handle, struct list list,
                            const gpuc_staging_list_desc *given)
{
    READ_DESC(gpuc_staging_list_desc, desc, given, 0);
    if (desc.arrived)
        *desc.arrived = 0;
    RESOLVE(stream, stream, stream_handle);
    RESOLVE(staging, staging, handle);
    TRY(gp_runs_check_count(list.is_of_file ? (const void *)list.in_file : list.in_memory, list.count));
    SUBMISSION(work);
    TRY(gp_staging_begin(&work, stream, staging, list.upload));
    AUTO_FREE struct gp_staged_run *runs = NULL;
    ALLOCATE(runs, list.count + 1);
    TRY(check(&list, &work, runs));

    struct gp_file file;
    struct gp_staged_copy copy = {staging, stream,     list.upload, list.is_of_file ? &file : NULL,
                                  runs,    list.count, 0,           desc};
    for (size_t i = 0; i < list.count; i++)
        copy.total += runs[i].size; /* destinations that do not overlap cannot overflow it */
    if (list.is_of_file)
        TRY(gp_file_open(&file, list.fd, !list.upload));
    TRY(gp_submit_reach_to_wait(&work));
    WITHOUT_WRITE_SIGNALS(signals);
    TRY(gp_staged_copy_run(&copy));
    return gp_submit_done(&work);
}

gpuc_status gpuc_staging_load_file(gpuc_stream stream, gpuc_staging staging, int fd, const gpuc_file_run *runs,
                                   size_t count, const gpuc_staging_list_desc *desc)
{
    struct list list = {.in_file = runs, .count = count, .upload = true, .is_of_file = true, .fd = fd};
    return transfer(stream, staging, list, desc);
}

gpuc_status gpuc_staging_save_file(gpuc_stream stream, gpuc_staging staging, int fd, const gpuc_file_run *runs,
                                   size_t count, const gpuc_staging_list_desc *desc)
{
    return transfer(stream, staging, (struct list){.in_file = runs, .count = count, .is_of_file = true, .fd = fd},
                    desc);
}

gpuc_status gpuc_staging_write_list(gpuc_stream stream, gpuc_staging staging, const gpuc_host_run *runs, size_t count,
                                    const gpuc_staging_list_desc *desc)
{
    return transfer(stream, staging, (struct list){.in_memory = runs, .count = count, .upload = true}, desc);
}

gpuc_status gpuc_staging_read_list(gpuc_stream stream, gpuc_staging staging, const gpuc_host_run *runs, size_t count,
                                   const gpuc_staging_list_desc *desc)
{
    return transfer(stream, staging, (struct list){.in_memory = runs, .count = count}, desc);
}
