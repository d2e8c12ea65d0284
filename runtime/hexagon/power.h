/* A client's power vote, which fixes the DSP's clocks. Without a vote, the DSP scales its clocks with the
 * load, and may sleep so deeply between calls that waking takes milliseconds. */
#pragma once

#include <stdbool.h>

/* Casts or withdraws the vote. Firmware that refuses a request runs at its own clocks. */
void hone_vote_for_speed(void* client, bool is_wanted);
