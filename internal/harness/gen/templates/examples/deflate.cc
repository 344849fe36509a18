// int deflate(z_stream *, int)
#include <fuzzer/FuzzedDataProvider.h>
#include <zlib.h>

#include <cstdint>
#include <vector>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  FuzzedDataProvider input(data, size);
  z_stream stream = {};
  if (deflateInit(&stream, input.ConsumeIntegralInRange<int>(0, 9)) != Z_OK) return 0;

  const int flushes[] = {Z_NO_FLUSH, Z_SYNC_FLUSH, Z_FULL_FLUSH, Z_FINISH};
  for (int round = 0; round < 16 && input.remaining_bytes() > 0; round++) {
    std::vector<uint8_t> in = input.ConsumeBytes<uint8_t>(input.ConsumeIntegral<uint16_t>());
    std::vector<uint8_t> out(input.ConsumeIntegralInRange<size_t>(1, 4096));
    stream.next_in = in.data();
    stream.avail_in = in.size();
    stream.next_out = out.data();
    stream.avail_out = out.size();
    if (deflate(&stream, input.PickValueInArray(flushes)) != Z_OK) break;
  }
  deflateEnd(&stream);
  return 0;
}
