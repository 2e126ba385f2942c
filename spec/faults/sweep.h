/* Runs a scenario once soundly, and then again for each allocation that it made: with that one
 * failing, with the next one too, and with all from there on. Each turn is a new process, so that
 * what happens only once, such as the loading of a kernel, fails too. */
#ifndef SPEC_FAULTS_SWEEP_H
#define SPEC_FAULTS_SWEEP_H

#include <glob.h>
#include <limits.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "failures.h"

typedef struct outcome {
  long allocations;
  bool gave_error;
  uint64_t digest;
  holdings held;
} outcome;
static outcome *turn; /* shared with the child that takes it */

/* For results, which every turn must get alike. */
static void note_result(const void *bytes, size_t size) {
  for (size_t i = 0; i < size; i++)
    turn->digest = (turn->digest ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3 + 1;
}

/* For a step that has failed, and is to be made again. Its message must name the cause. */
static void note_error(const char *message) {
  if (!failures.failed || !strcasestr(message, "memory")) {
    fprintf(stderr, "the wrong error: %s\n", message);
    _exit(1);
  }
  turn->gave_error = true;
  failures.last = 0;
}

/* So that each turn compiles its kernels. */
static void empty_disk_cache(void) {
  char pattern[PATH_MAX];
  snprintf(pattern, sizeof pattern, "%s/hop/kernel-*", getenv("XDG_CACHE_HOME"));
  glob_t found;
  if (glob(pattern, 0, NULL, &found) != 0) return;
  for (size_t i = 0; i < found.gl_pathc; i++) unlink(found.gl_pathv[i]);
  globfree(&found);
}

static bool take_turn(void (*scenario)(void), long first, long last) {
  *turn = (outcome){0};
  if (!getenv("KEEP_DISK_CACHE")) empty_disk_cache();
  pid_t child = fork();
  if (!child) {
    held = (holdings){0};
    failures.first = first;
    failures.last = last;
    scenario();
    turn->allocations = failures.seen;
    turn->held = held;
    _exit(0);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child);
  if (WIFSIGNALED(status)) fprintf(stderr, "ended by signal %d\n", WTERMSIG(status));
  return status == 0;
}

static bool ends_like(const outcome *sound) {
  if (turn->digest != sound->digest) fputs("a wrong result\n", stderr);
  if (turn->held.blocks != sound->held.blocks)
    fprintf(stderr, "leaked %ld of malloc\n", turn->held.blocks - sound->held.blocks);
  for (int i = 0; i < RESOURCE_COUNT; i++) {
    long more = turn->held.resources[i] - sound->held.resources[i];
    if (more) fprintf(stderr, "leaked %ld of %s\n", more, resources[i].acquire);
  }
  return turn->digest == sound->digest && memcmp(&turn->held, &sound->held, sizeof held) == 0;
}

/* Takes about `most` turns, evenly spread. Prints their number, and how many gave an error. */
static bool sweep(void (*scenario)(void), long most) {
  static const long more_failures[] = {0, 1, INT_MAX};
  turn = mmap(NULL, sizeof *turn, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (getenv("KEEP_DISK_CACHE")) CHECK(take_turn(scenario, 0, 0));
  CHECK(take_turn(scenario, 0, 0));
  outcome sound = *turn;
  long cases = 3 * sound.allocations, stride = cases / (most + 1) + 1;
  stride += stride % 3 == 0;
  int turns = 0, errors = 0, faults = 0;
  for (long i = 0; i < cases && faults < 5; i += stride, turns++) {
    long first = 1 + i / 3, last = first + more_failures[i % 3];
    if (!take_turn(scenario, first, last) || !ends_like(&sound)) {
      fprintf(stderr, "  when allocations %ld to %ld fail\n", first, last);
      faults++;
    }
    errors += turn->gave_error;
  }
  printf("%d turns, %d errors\n", turns, errors);
  return !faults;
}

#endif
