/* How many threads the process can keep running. */
#ifndef HOP_CORE_PROCESSORS_H
#define HOP_CORE_PROCESSORS_H

/* Returns $OMP_NUM_THREADS, or else the number of processors that this thread's affinity mask and
 * the process's cgroups allow. It is from 1 to HOP_MAX_THREADS. */
int hop_default_threads(void);

/* Returns the least CPU quota, in whole processors, among the cgroups that the file `membership`
 * lists and their ancestors. They are mounted under `root`. With no quota it returns
 * HOP_MAX_THREADS. */
int hop_processor_quota(const char *membership, const char *root);

#endif
