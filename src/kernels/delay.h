// Spins for some cycles of the device's clock.
template <class P> DEV void run(const Args &args, Index) {
  for (i64 start = clock64(); (u64)(clock64() - start) < P::cycles(args);) {
  }
}
