/* How two programs meet: listen, accept and connect. */
#include "base/desc.h"
#include "share/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <gpuc/socket.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

enum { RETRY_MS = 10 };

static gpuc_status make_address(const char *path, struct sockaddr_un *address)
{
    REQUIRE(path && *path, "the path is null or empty");
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    CHECK(strlen(path) < sizeof address->sun_path, GPUC_ERROR_LIMIT,
          "a socket's path may have %zu bytes, and %s has %zu", sizeof address->sun_path - 1, path, strlen(path));
    memcpy(address->sun_path, path, strlen(path));
    return GPUC_OK;
}

static gpuc_status make_socket(int type, int *fd)
{
    *fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return *fd < 0 ? gp_report_errno("cannot make a socket") : GPUC_OK;
}

/* A socket of the wrong type tells a live server from a dead one's file, without showing up as a client. */
static gpuc_status remove_if_dead(const struct sockaddr_un *address)
{
    const char *path = address->sun_path;
    struct stat file;
    if (lstat(path, &file) != 0)
        return GPUC_OK;
    CHECK(S_ISSOCK(file.st_mode), GPUC_ERROR_INVALID_STATE, "%s exists, and is not a socket", path);
    AUTO_CLOSE int probe = -1;
    TRY(make_socket(SOCK_DGRAM, &probe));
    CHECK(connect(probe, (const struct sockaddr *)address, sizeof *address) != 0 && errno != EPROTOTYPE,
          GPUC_ERROR_INVALID_STATE, "a server is already listening at %s", path);
    if (errno != ECONNREFUSED || unlink(path) != 0)
        return gp_report_errno("cannot replace %s", path);
    return GPUC_OK;
}

gpuc_status gpuc_socket_listen(const char *path, const gpuc_socket_desc *given, int *listener)
{
    REQUIRE_POINTER(listener);
    *listener = -1;
    READ_DESC(gpuc_socket_desc, desc, given, GPUC_SOCKET_ANY_USER);
    struct sockaddr_un address;
    AUTO_CLOSE int fd = -1;
    TRY(make_address(path, &address));
    TRY(make_socket(SOCK_STREAM, &fd));
    TRY(remove_if_dead(&address));
    if (bind(fd, (struct sockaddr *)&address, sizeof address) != 0)
        return gp_report_errno("cannot listen at %s", path);
    /* Nobody can connect before listen(), so the mode is right in time. */
    if (chmod(path, desc.flags & GPUC_SOCKET_ANY_USER ? 0666 : 0600) != 0 || listen(fd, SOMAXCONN) != 0) {
        gpuc_status status = gp_report_errno("cannot listen at %s", path);
        unlink(path);
        return status;
    }
    *listener = gp_take_fd(&fd);
    return GPUC_OK;
}

static gpuc_status check_peer(int fd, uint32_t flags, const char *who)
{
    struct ucred peer;
    socklen_t length = sizeof peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0)
        return gp_report_errno("cannot tell who the %s is", who);
    CHECK(flags & GPUC_SOCKET_ANY_USER || peer.uid == geteuid(), GPUC_ERROR_NOT_PERMITTED,
          "the %s runs as user %u, and this process as %u; GPUC_SOCKET_ANY_USER allows that", who, peer.uid, geteuid());
    return GPUC_OK;
}

gpuc_status gpuc_socket_accept(int listener, const gpuc_socket_desc *given, int timeout_ms, int *out)
{
    REQUIRE(out, "`socket` is a null pointer");
    *out = -1;
    READ_DESC(gpuc_socket_desc, desc, given, GPUC_SOCKET_ANY_USER);
    REQUIRE(gp_is_listener(listener), "fd %d is not a listening socket", listener);
    struct gp_deadline deadline;
    TRY(gp_deadline_in(timeout_ms, &deadline));
    do {
        TRY(gp_wait_fd(listener, POLLIN, deadline, "a client"));
        AUTO_CLOSE int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (fd < 0 && errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
            return gp_report_errno("cannot accept a client");
        gp_mute_errors();
        bool welcome = fd >= 0 && check_peer(fd, desc.flags, "client") == GPUC_OK;
        gp_unmute_errors();
        if (welcome) {
            *out = gp_take_fd(&fd);
            return GPUC_OK;
        }
    } while (gp_deadline_left(deadline) != 0);
    return FAIL(GPUC_ERROR_TIMEOUT, "waited %d ms for a client", timeout_ms);
}

gpuc_status gpuc_socket_connect(const char *path, const gpuc_socket_desc *given, int timeout_ms, int *out)
{
    REQUIRE(out, "`socket` is a null pointer");
    *out = -1;
    READ_DESC(gpuc_socket_desc, desc, given, GPUC_SOCKET_ANY_USER);
    struct sockaddr_un address;
    struct gp_deadline deadline;
    AUTO_CLOSE int fd = -1;
    TRY(make_address(path, &address));
    TRY(gp_deadline_in(timeout_ms, &deadline));
    TRY(make_socket(SOCK_STREAM, &fd));
    while (connect(fd, (struct sockaddr *)&address, sizeof address) != 0) {
        if (errno != ENOENT && errno != ECONNREFUSED && errno != EAGAIN && errno != EINTR)
            return gp_report_errno("cannot connect to %s", path);
        struct stat file;
        bool exists = stat(path, &file) == 0;
        REQUIRE(!exists || S_ISSOCK(file.st_mode), "%s exists, and is not a socket", path);
        int left = gp_deadline_left(deadline);
        CHECK(left != 0, GPUC_ERROR_TIMEOUT, "waited %d ms for a server at %s, %s", timeout_ms, path,
              exists ? "where nobody answers" : "which does not exist");
        poll(NULL, 0, left > 0 && left < RETRY_MS ? left : RETRY_MS);
    }
    TRY(check_peer(fd, desc.flags, "server"));
    fcntl(fd, F_SETFL, 0); /* blocking, like an accepted one */
    *out = gp_take_fd(&fd);
    return GPUC_OK;
}
