/* Assertions for the C programs that specs run. A failed one exits with 1. */
#ifndef SPEC_SUPPORT_CHECK_H
#define SPEC_SUPPORT_CHECK_H

#include <stdio.h>
#include <stdlib.h>

#include "hop.h"

static inline void check(bool holds, const char *condition, const char *file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
  exit(1);
}

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
#define OK(call) CHECK((call) == HOP_OK)

#endif
