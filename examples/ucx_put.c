/* ucx_put [KIND]: one process registers a buffer with UCX, and another writes into it. A socket only introduces them.
 */
#include "memory_kind.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

enum { WORDS = 1 << 16, SIZE = WORDS * 4, TIMEOUT_MS = 30000 };

static ucp_context_h ucx;
static ucp_worker_h worker;
static int peer;

static void check_ucx(ucs_status_t status)
{
    if (status != UCS_OK) {
        fprintf(stderr, "UCX: %s\n", ucs_status_string(status));
        exit(1);
    }
}

static void await(ucs_status_ptr_t request)
{
    if (!UCS_PTR_IS_PTR(request)) {
        check_ucx(UCS_PTR_STATUS(request));
        return;
    }
    while (ucp_request_check_status(request) == UCS_INPROGRESS)
        ucp_worker_progress(worker);
    check_ucx(ucp_request_check_status(request));
    ucp_request_free(request);
}

/* True if this UCX takes the device's memory. */
static bool start_ucx(void)
{
    ucp_context_attr_t about = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    check_ucx(
        ucp_init(&(ucp_params_t){.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_RMA}, NULL, &ucx));
    check_ucx(ucp_worker_create(ucx, &(ucp_worker_params_t){0}, &worker));
    check_ucx(ucp_context_query(ucx, &about));
    return about.memory_types >> UCS_MEMORY_TYPE_CUDA & 1;
}

static ucp_mem_h register_buffer(gpuc_buffer buffer)
{
    ucp_mem_h memory;
    ucp_mem_map_params_t where = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
                                  .address = pointer_to(buffer, 0),
                                  .length = SIZE};
    check_ucx(ucp_mem_map(ucx, &where, &memory));
    return memory;
}

static void be_the_target(gpuc_buffer buffer, ucp_mem_h memory)
{
    ucp_address_t *address;
    void *key, *start = pointer_to(buffer, 0);
    size_t address_size, key_size;
    check_ucx(ucp_worker_get_address(worker, &address, &address_size));
    check_ucx(ucp_rkey_pack(ucx, memory, &key, &key_size));
    check(gpuc_socket_send(peer, NULL, address, address_size, TIMEOUT_MS));
    check(gpuc_socket_send(peer, NULL, key, key_size, TIMEOUT_MS));
    check(gpuc_socket_send(peer, NULL, &start, sizeof start, TIMEOUT_MS));
    ucp_rkey_buffer_release(key);
    ucp_worker_release_address(worker, address);
    while (poll(&(struct pollfd){peer, POLLIN, 0}, 1, 0) == 0) /* some transports need this side to take part */
        ucp_worker_progress(worker);
}

static void put(gpuc_buffer buffer)
{
    static _Alignas(8) char address[1 << 16], key[1 << 16];
    uint64_t start;
    check(gpuc_socket_receive(peer, address, &(size_t){sizeof address}, TIMEOUT_MS, NULL));
    check(gpuc_socket_receive(peer, key, &(size_t){sizeof key}, TIMEOUT_MS, NULL));
    check(gpuc_socket_receive(peer, &start, &(size_t){sizeof start}, TIMEOUT_MS, NULL));
    ucp_ep_h endpoint;
    ucp_rkey_h remote;
    const ucp_request_param_t plain = {0};
    check_ucx(ucp_ep_create(
        worker,
        &(ucp_ep_params_t){.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = (ucp_address_t *)address},
        &endpoint));
    check_ucx(ucp_ep_rkey_unpack(endpoint, key, &remote));
    await(ucp_put_nbx(endpoint, pointer_to(buffer, 0), SIZE, start, remote, &plain));
    await(ucp_ep_flush_nbx(endpoint, &plain));
    ucp_rkey_destroy(remote);
    await(ucp_ep_close_nbx(endpoint, &plain));
}

int main(int argc, char **argv)
{
    const char *kind = argc > 1 ? argv[1] : "device";
    int ends[2], child_status = 0;
    pid_t writer = socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 ? fork() : -1; /* before CUDA starts */
    if (writer < 0)
        return perror("ucx_put"), 1;
    peer = ends[!writer];
    close(ends[!!writer]);

    gpuc_context context;
    gpuc_stream stream;
    start(&context, &stream);
    check(gpuc_context_push(context)); /* UCX works in the current context */
    if (!start_ucx() || is_simulated()) {
        kind = "pinned";
        if (writer)
            printf("%s, so the buffers are pinned.\n",
                   is_simulated() ? "This is the simulator" : "This UCX has no CUDA support");
    }
    gpuc_buffer buffer = zeros_of_kind(context, stream, kind, SIZE);
    ucp_mem_h memory = register_buffer(buffer);
    static uint32_t words[WORDS];
    int wrong = 0;
    if (writer) {
        be_the_target(buffer, memory);
        fetch(stream, buffer, words, SIZE);
        for (uint32_t i = 0; i < WORDS; i++)
            wrong += words[i] != iterated(i + 1, 1);
        printf("%d bytes were put into %s memory, %d words wrong\n", SIZE, kind, wrong);
        waitpid(writer, &child_status, 0);
    } else {
        for (uint32_t i = 0; i < WORDS; i++)
            words[i] = iterated(i + 1, 1);
        check(gpuc_buffer_write(stream, buffer, 0, words, SIZE));
        check(gpuc_stream_sync(stream)); /* UCX knows of no stream */
        put(buffer);
        close(peer);
    }
    check_ucx(ucp_mem_unmap(ucx, memory));
    ucp_worker_destroy(worker);
    ucp_cleanup(ucx);
    return wrong || child_status;
}
