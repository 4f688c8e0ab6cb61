/* The two sides of a channel whose messages can be verified: message n is the pattern of seed n. */
#pragma once

#include "support/gpu.h"

enum { SLOT_WORDS = 64, SLOT_SIZE = 4 * SLOT_WORDS };

/* Each stops after `count` messages or at the first status that is not GPUC_OK, and returns that status. */
gpuc_status produce(gpuc_channel channel, gpuc_kernel fill, uint64_t count);

/* `tallies` has two words for each of `tally_count` messages, reused in turn: the wrong words, and the checks run. */
gpuc_status consume(gpuc_channel channel, gpuc_kernel check, gpuc_buffer tallies, size_t tally_count, uint64_t count);
