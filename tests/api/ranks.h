/* Each rank is a process of its own, since NCCL keeps threads and fds. All share device 0. */
#pragma once

#include "support/gpu.h"
#include "support/thread.h"

enum { N = 1000, SIZE = N * 4 };

/* NCCL takes two ranks on one card only if they seem to be on two machines. */
static inline gpuc_comm meet_with(uint32_t flags, int rank, int rank_count, int timeout_ms)
{
    setenv("NCCL_HOSTID", rank ? "second" : "first", 1);
    setenv("NCCL_SOCKET_IFNAME", "lo", 1);
    setenv("NCCL_IB_DISABLE", "1", 1);
    gpuc_comm_id id;
    if (rank == 0)
        OK(gpuc_comm_make_id(&id));
    if (rank_count > 1)
        OK(rank ? gpuc_socket_receive(PEER, &id, &(size_t){sizeof id}, PATIENCE_MS, NULL)
                : gpuc_socket_send(PEER, NULL, &id, sizeof id, PATIENCE_MS));
    NEW(comm, comm, context, &id, rank, rank_count, GPUC_DESC(gpuc_comm_desc, .flags = flags), timeout_ms);
    return comm;
}

static inline gpuc_comm meet(int rank, int rank_count, int timeout_ms)
{
    return meet_with(0, rank, rank_count, timeout_ms);
}

/* Starts two ranks, and passes the id from one to the other, as a launcher would. */
static inline void launch(const char *role, struct child ranks[2])
{
    gpuc_comm_id id;
    ranks[0] = spawn(role, "RANK=0");
    ranks[1] = spawn(role, "RANK=1");
    OK(gpuc_socket_receive(ranks[0].socket, &id, &(size_t){sizeof id}, PATIENCE_MS, NULL));
    OK(gpuc_socket_send(ranks[1].socket, NULL, &id, sizeof id, PATIENCE_MS));
}

static inline int own_rank(void)
{
    const char *rank = getenv("RANK");
    return rank && *rank == '1';
}

/* Word i of a rank's data. */
static inline int32_t datum(int rank, int i)
{
    return rank ? 3 * i - 500 : i + 2;
}

static inline gpuc_buffer new_data(int rank)
{
    int32_t *words = scratch(2 * SIZE);
    for (int i = 0; i < 2 * N; i++)
        words[i] = datum(rank, i);
    NEW(buffer, buffer, context, 2 * SIZE, NULL);
    OK(gpuc_buffer_write(stream, buffer, 0, words, 2 * SIZE));
    return buffer;
}

#define EXPECT(buffer, offset, formula)                            \
    do {                                                           \
        int32_t words[N];                                          \
        OK(gpuc_buffer_read(stream, buffer, offset, words, SIZE)); \
        OK(gpuc_stream_sync(stream));                              \
        for (int i = 0; i < N; i++)                                \
            assert_int_equal(words[i], formula);                   \
    } while (0)

static inline int short_timeout(void)
{
    return sim ? 1000 : 5000; /* it covers the joining too */
}

static inline gpuc_status queue_sum(gpuc_stream on, gpuc_comm comm, gpuc_buffer data)
{
    return gpuc_comm_all_reduce(on, comm, data, 0, data, 0, N, GPUC_TYPE_I32, GPUC_REDUCE_MAX);
}

static inline gpuc_status sum_and_sync(gpuc_comm comm, gpuc_buffer data)
{
    gpuc_status status = queue_sum(stream, comm, data);
    return status ? status : gpuc_stream_sync(stream);
}
