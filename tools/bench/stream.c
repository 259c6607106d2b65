// Reads one buffer and writes another in step, on all cores, as fast as memory allows. stream.py builds it.
#include <stdint.h>
#ifdef __SSE2__
#include <immintrin.h>
#endif

typedef long long Line __attribute__((vector_size(64)));

/// So few that loads and stores are in flight together.
enum { kLinesInAStep = 16 };

/// With `past_cache`, the line is not read into the cache first, where the processor has such a store.
static inline void store(Line* place, const Line* value, int past_cache) {
  if (!past_cache) {
    *place = *value;
    return;
  }
#if defined(__AVX512F__)
  _mm512_stream_si512((__m512i*)place, *value);
#elif defined(__AVX__)
  for (int k = 0; k < 2; ++k) _mm256_stream_si256((__m256i*)place + k, ((const __m256i*)value)[k]);
#elif defined(__SSE2__)
  for (int k = 0; k < 4; ++k) _mm_stream_si128((__m128i*)place + k, ((const __m128i*)value)[k]);
#else
  *place = *value;
#endif
}

/// `reads` and `writes` count lines. The result depends on all that was read, so that no load can be left
/// out.
long long stream(const Line* source, int64_t reads, Line* target, int64_t writes, int past_cache) {
  const int64_t steps = (reads > writes ? reads : writes) / kLinesInAStep + 1;
  // Lines for each step, with 24 bits of fraction.
  const int64_t read_rate = (reads << 24) / steps, write_rate = (writes << 24) / steps;
  long long result = 0;
#pragma omp parallel reduction(^ : result)
  {
    Line seen = {0};
#pragma omp for schedule(static) nowait
    for (int64_t step = 0; step < steps; ++step) {
      for (int64_t k = step * read_rate >> 24; k < (step + 1) * read_rate >> 24; ++k) seen ^= source[k];
      const Line value = seen;
      for (int64_t k = step * write_rate >> 24; k < (step + 1) * write_rate >> 24; ++k)
        store(&target[k], &value, past_cache);
    }
    for (int k = 0; k < 8; ++k) result ^= seen[k];
  }
  return result;
}
