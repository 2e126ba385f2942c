/* The process's worker threads, which every context shares.
 *
 * A caller offers its job to some workers and starts on it at once. When it has finished, it
 * withdraws the offers that no worker has taken. So it never waits for a worker that is asleep, has
 * no processor or could not be started. */
#ifndef HOP_CORE_POOL_H
#define HOP_CORE_POOL_H

enum { HOP_MAX_THREADS = 1024 };

/* Takes tasks from `job` until there are none left. `seat` numbers the threads that work on the
 * job. It is 0 for the caller, and less than the number of threads for the others. */
typedef void hop_work(void *job, int seat);

/* Tracks whether workers have lately helped one caller. On a busy machine they can delay it
 * instead, and it then works alone for a while. It starts zeroed. */
typedef struct hop_ledger {
  double credit;      /* the seconds that they saved, less those that they cost */
  double alone_until; /* a time from hop_now */
} hop_ledger;

/* Runs `work` on the calling thread, and on up to `threads` - 1 others. */
void hop_work_together(hop_ledger *ledger, int threads, hop_work *work, void *job);

#endif
