/* A client's vote for the DSP's clocks. With none, the DSP changes them as its load wanders, and may sleep so
 * deeply between calls that waking takes milliseconds. */
#pragma once

#include <stdbool.h>

/* Casts or withdraws the vote. Firmware that refuses a request runs at its own clocks. */
void hone_vote_for_speed(void* client, bool is_wanted);
