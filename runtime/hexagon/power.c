#include "runtime/hexagon/power.h"

#include "runtime/system.h"

/* The numbers and the layout are those of Qualcomm's HAP_power.h, whose enums take one byte. */
enum { SET_HVX = 2, SET_CLIENT_CLASS = 3, SET_DCVS_V2 = 7 };
enum { COMPUTE_CLASS = 4, POWER_SAVER_MODE = 4, PERFORMANCE_MODE = 0x10, NO_CORNER = 0, TURBO_CORNER = 6 };
enum { QUICK_WAKING_MICROSECONDS = 100, ANY_WAKING_MICROSECONDS = UINT16_MAX };

typedef struct Clocks {
  bool follows_load;
  uint8_t mode;
  bool sets_latency;
  uint32_t latency;
  bool sets_corners;
  _Alignas(4) uint8_t corners[3]; /* Voltage corners: the target, the minimum and the maximum. */
} Clocks;

typedef struct PowerRequest {
  uint8_t type;
  union {
    uint64_t largest_payload[32];
    uint8_t value;
    Clocks clocks;
  };
} PowerRequest;

static void request(void* client, uint8_t type, uint8_t value) {
  PowerRequest it = {.type = type};
  it.value = value;
  HAP_power_set(client, &it);
}

void hone_vote_for_speed(void* client, bool is_wanted) {
  if (is_wanted) request(client, SET_CLIENT_CLASS, COMPUTE_CLASS);
  request(client, SET_HVX, is_wanted);
  const uint8_t corner = is_wanted ? TURBO_CORNER : NO_CORNER;
  PowerRequest it = {.type = SET_DCVS_V2};
  it.clocks = (Clocks){!is_wanted, is_wanted ? PERFORMANCE_MODE : POWER_SAVER_MODE,
                       true,       is_wanted ? QUICK_WAKING_MICROSECONDS : ANY_WAKING_MICROSECONDS,
                       true,       {corner, corner, corner}};
  HAP_power_set(client, &it);
  /* An older DSP allows a process only eight clients. */
  if (!is_wanted && HAP_power_destroy != NULL) HAP_power_destroy(client);
}
