/*
 * A server with one thread, which sleeps in poll() on its sockets and on the device alike. A request is a word and a
 * number of rounds. Each client has a stream, so a short request overtakes a long one. A child process plays the
 * clients.
 */
#include "example.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CLIENTS = 4, REQUESTS_EACH = 25, NOTIFIER = CLIENTS, LISTENER, FDS };

struct request {
    uint32_t word, rounds;
};

static void must(bool condition, const char *call)
{
    if (!condition) {
        perror(call);
        exit(1);
    }
}

static int play_clients(const struct sockaddr_in *address)
{
    int sockets[CLIENTS];
    for (int i = 0; i < CLIENTS; i++) {
        sockets[i] = socket(AF_INET, SOCK_STREAM, 0);
        must(connect(sockets[i], (const struct sockaddr *)address, sizeof *address) == 0, "connect");
    }
    for (uint32_t round = 1; round <= REQUESTS_EACH; round++) {
        struct request requests[CLIENTS];
        for (uint32_t i = 0; i < CLIENTS; i++) {
            requests[i] = (struct request){round + i, 4000 >> 2 * i};
            must(send(sockets[i], &requests[i], sizeof *requests, 0) == sizeof *requests, "send");
        }
        for (int i = 0; i < CLIENTS; i++) {
            uint32_t answer;
            must(recv(sockets[i], &answer, sizeof answer, MSG_WAITALL) == sizeof answer, "recv");
            if (answer != iterated(requests[i].word, (int)requests[i].rounds))
                return 1;
        }
    }
    return 0;
}

static struct client {
    gpuc_stream stream;
    gpuc_buffer buffer; /* pinned, for the word */
    uint32_t *word;
    struct request request;
    size_t received;
} clients[CLIENTS];

static struct pollfd fds[FDS];
static gpuc_kernel iterate;
static gpuc_notifier notifier;

/* False once the client has gone. Its socket is left alone until the device has the answer. */
static bool read_request(int index)
{
    struct client *it = &clients[index];
    ssize_t size = recv(fds[index].fd, (char *)&it->request + it->received, sizeof it->request - it->received, 0);
    if (size <= 0)
        return false;
    if ((it->received += size) < sizeof it->request)
        return true;
    it->received = 0;
    *it->word = it->request.word;
    check(GPUC_LAUNCH(it->stream, iterate, GPUC_GRID(1, 1), it->buffer, 1U, it->request.rounds));
    check(gpuc_stream_notify(it->stream, notifier, index));
    fds[index].events = 0;
    return true;
}

static int send_answers(void)
{
    int count = 0;
    uint64_t index;
    for (gpuc_status status; (status = gpuc_notifier_take(notifier, 0, &index)) != GPUC_ERROR_TIMEOUT; count++) {
        check(status);
        must(send(fds[index].fd, clients[index].word, sizeof(uint32_t), MSG_NOSIGNAL) == sizeof(uint32_t), "send");
        fds[index].events = POLLIN;
    }
    return count;
}

static int serve(int listener)
{
    int accepted = 0, gone = 0, answers = 0;
    fds[LISTENER] = (struct pollfd){listener, POLLIN, 0};
    fds[NOTIFIER].events = POLLIN;
    check(gpuc_notifier_create(NULL, &fds[NOTIFIER].fd, &notifier));
    while (gone < CLIENTS) {
        must(poll(fds, FDS, -1) > 0, "poll");
        for (int i = 0; i < accepted; i++)
            if (fds[i].revents && !read_request(i)) {
                close(fds[i].fd);
                fds[i].fd = -1;
                gone++;
            }
        if (fds[NOTIFIER].revents)
            answers += send_answers();
        if (fds[LISTENER].revents) {
            fds[accepted++] = (struct pollfd){accept(listener, NULL, NULL), POLLIN, 0};
            fds[LISTENER].fd = accepted < CLIENTS ? listener : -1;
        }
    }
    close(fds[NOTIFIER].fd);
    check(gpuc_notifier_destroy(notifier));
    return answers;
}

int main(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0), status;
    must(listener >= 0 && bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
             listen(listener, CLIENTS) == 0 &&
             getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0,
         "listen");
    pid_t child = fork();
    must(child >= 0, "fork");
    if (!child) {
        close(listener);
        return play_clients(&address);
    }

    gpuc_context context;
    check(gpuc_context_create(NULL, &context));
    iterate = load_kernel(context, PTX_DIR "iterate.fatbin", "iterate");
    for (int i = 0; i < CLIENTS; i++) {
        struct client *it = &clients[i];
        check(gpuc_stream_create(context, NULL, &it->stream));
        check(gpuc_buffer_create(context, sizeof *it->word, GPUC_DESC(gpuc_buffer_desc, .kind = GPUC_MEMORY_PINNED),
                                 &it->buffer));
        check(gpuc_buffer_get_pointer(until_exit(it->buffer), (void **)&it->word));
        fds[i].fd = -1;
    }
    int answers = serve(listener);
    must(waitpid(child, &status, 0) == child, "waitpid");
    printf("%d answers, %s\n", answers, status ? "not all right" : "all right");
    return status || answers != CLIENTS * REQUESTS_EACH;
}
