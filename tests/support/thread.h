/* A second thread that makes calls of the library, for tests of who waits for whom. */
#pragma once

#include "support/harness.h"

struct thread;

/* Join it before the test ends. */
struct thread *start_thread(gpuc_status (*call)(void *data), void *data);

/* The call's status. If that is a failure, its message is printed. */
gpuc_status join_thread(struct thread *thread);

/* Gives the thread a moment to get into its wait, and fails if it has returned. */
void expect_blocked(struct thread *thread);

/* Ends the program, should this test take far longer than it does when nothing hangs. */
void expect_no_hang(void);

/* The seconds that GPUC_TEST_SECONDS asks a long run to take, or 0. */
int seconds_to_run(void);
