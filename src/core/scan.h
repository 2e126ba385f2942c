/* The scans: what a HOP_RUNNING node computes from its operands a and b along the reduced axis. */
#ifndef HOP_CORE_SCAN_H
#define HOP_CORE_SCAN_H

#include "core/plan.h"

/* Only the last two use the operand b. The last three take only floats. */
typedef enum hop_scanner {
  HOP_RUNNING_SUM,
  HOP_RUNNING_PRODUCT,
  /* These propagate NaN. Of equal values, the last gives the position. */
  HOP_RUNNING_MAXIMUM,
  HOP_RUNNING_MINIMUM,
  HOP_LOG_SUM_EXP,
  HOP_DECAYED_SUM, /* of b * exp(a - top), where top is the greatest a so far */
  HOP_RECURRENCE,  /* a * h + b, where h is the result before, or 0; any product with 0 is 0 */
} hop_scanner;

typedef struct hop_scan {
  hop_scanner scanner;
  bool is_reversed;  /* it starts at the axis's end */
  bool is_exclusive; /* each point gets the previous result; not for extremes or exponentials */
} hop_scan;

/* These two pack a scan into its node's number, and unpack it. */
static inline hop_number hop_scan_number(hop_scan scan) {
  return (hop_number){.integer = scan.scanner * 4 + scan.is_reversed * 2 + scan.is_exclusive};
}
static inline hop_scan hop_scan_of(int64_t number) {
  return (hop_scan){(hop_scanner)(number / 4), number & 2, number & 1};
}

static inline bool hop_scans_extremes(hop_scanner scanner) {
  return scanner == HOP_RUNNING_MAXIMUM || scanner == HOP_RUNNING_MINIMUM;
}
static inline bool hop_sums_exponentials(hop_scanner scanner) {
  return scanner == HOP_LOG_SUM_EXP || scanner == HOP_DECAYED_SUM;
}
static inline bool hop_scans_pairs(hop_scanner scanner) {
  return scanner == HOP_DECAYED_SUM || scanner == HOP_RECURRENCE;
}

#endif
