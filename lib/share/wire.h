/* Messages on a Unix socket. docs/sharing.md gives the framing. */
#pragma once

#include "base/deadline.h"
#include "share/descriptor.h"

/* Waits until poll() reports one of the events, a hang-up or an error. `what` reads as "a message". */
gpuc_status gp_wait_fd(int fd, short events, struct gp_deadline deadline, const char *what);

bool gp_is_listener(int fd);

enum gp_frame_kind { GP_FRAME_PLAIN = 0, GP_FRAME_CHANNEL = 1 };

/* The descriptor may be null, and is sent as it is, unchecked. */
gpuc_status gp_wire_send(int socket, enum gp_frame_kind kind, const gpuc_descriptor *descriptor, const void *data,
                         size_t size, int timeout_ms);

/* A good message of another sort is refused, and left in the socket. */
enum gp_expected { GP_EXPECT_BYTES, GP_EXPECT_OBJECT, GP_EXPECT_EITHER, GP_EXPECT_CHANNEL };

/* `descriptor` is empty, and is again after a failure. `data` and `size` are as in gpuc_buffer_receive(). */
gpuc_status gp_wire_receive(int socket, enum gp_expected expected, void *data, size_t *size, int timeout_ms,
                            gpuc_descriptor *descriptor);

/* Fails as a send would, if the socket is unfit, closed, or full for too long. */
gpuc_status gp_wire_await_room(int socket, int timeout_ms);
