void by_exit(int n, char how);

extern "C" int LLVMFuzzerTestOneInput(const char *data, unsigned long size) {
  if (size == 0) by_exit(0, 'x');
  return 0;
}
