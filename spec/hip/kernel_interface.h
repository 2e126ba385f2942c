/* What a compiled kernel and the test runtime know of each other. Read as both C and C++. */
#ifndef HOP_MOCK_KERNEL_INTERFACE_H
#define HOP_MOCK_KERNEL_INTERFACE_H

typedef struct mock_position {
  struct {
    unsigned x;
  } thread, block, threads, blocks;
} mock_position;

/* Every kernel's library exports one, as mock_kernel_signature. */
typedef struct mock_signature {
  void (*enter)(void *function, const void *arguments);
  unsigned long argument_bytes;
  unsigned launch_bound;
  mock_position *here;       /* of the thread that is running */
  char *shared, *shared_end; /* the library's zeroed data, with which it ends */
} mock_signature;

void mock_barrier(void);
void mock_wave_barrier(void);
unsigned long long mock_shuffle_xor(unsigned long long value, int partner_xor);
unsigned long long mock_ballot(int vote);
void mock_store_late(unsigned long long *word, unsigned long long value);
void mock_deliver_store(unsigned long long *word);
unsigned long long mock_nanoseconds(void);

#endif
