/*
 * The part of CUPTI that libgpuc calls. Not every toolkit has its headers, to which tests/trace/cupti.c holds this. Of
 * a record it has the first fields, which all versions since CUDA 12.0 share.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    GP_CUPTI_HAS_OTHER_CLIENT = 39,
    GP_CUPTI_DRIVER_CALLS = 1, /* a domain of callbacks */
    GP_CUPTI_FORCED = 1,       /* a flush that also gives up the records of unfinished work */
};

enum gp_cupti_kind { GP_CUPTI_COPY = 1, GP_CUPTI_FILL = 2, GP_CUPTI_KERNEL = 10, GP_CUPTI_PEER_COPY = 22 };
enum { GP_CUPTI_DEVICE = 3, GP_CUPTI_ARRAY, GP_CUPTI_MANAGED, GP_CUPTI_DEVICE_VARIABLE, GP_CUPTI_MANAGED_VARIABLE };

struct gp_cupti_call {
    int is_exit;
    const char *name;
    void *unused[4];
    uint32_t context;
    uint64_t *data;
    uint32_t number;
};

struct gp_cupti_kernel {
    uint32_t kind, unused[3];
    uint64_t start, end, completed;
    uint32_t device, context, stream, shape[10], call;
    int64_t grid;
    const char *symbol;
    uint64_t more_unused[4], node;
};

/* A copy or a fill. */
struct gp_cupti_transfer {
    uint32_t kind;
    uint8_t direction, from, to, flags;
    uint64_t bytes, start, end;
    uint32_t device, context, stream, call;
    uint64_t unused[2], node;
};

/* It begins as the other copies do. */
struct gp_cupti_peer_copy {
    uint32_t unused[15], call;
    uint64_t reserved, node;
};

typedef void (*gp_cupti_on_call)(void *data, int domain, uint32_t id, const struct gp_cupti_call *call);
typedef void (*gp_cupti_on_empty)(uint8_t **buffer, size_t *size, size_t *most_records);
typedef void (*gp_cupti_on_full)(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used);

#define GP_CUPTI_ENTRIES(X)                                                \
    X(cuptiGetResultString, int, const char **)                            \
    X(cuptiGetStreamIdEx, void *, void *, uint8_t, uint32_t *)             \
    X(cuptiSubscribe, void **, gp_cupti_on_call, void *)                   \
    X(cuptiEnableDomain, uint32_t, void *, int)                            \
    X(cuptiActivityRegisterTimestampCallback, int64_t (*)(void))           \
    X(cuptiActivityRegisterCallbacks, gp_cupti_on_empty, gp_cupti_on_full) \
    X(cuptiActivityEnable, enum gp_cupti_kind)                             \
    X(cuptiActivityDisable, enum gp_cupti_kind)                            \
    X(cuptiActivityFlushAll, uint32_t)                                     \
    X(cuptiActivityGetNextRecord, uint8_t *, size_t, void **)              \
    X(cuptiActivityGetNumDroppedRecords, void *, uint32_t, size_t *)
