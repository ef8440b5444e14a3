#include "format/codec/diff.h"

uint64_t diff_portable(const record_word *a, const uint64_t *b, unsigned int count)
{
	uint64_t any = 0, mask = 0;

	/* Most of a stack is unchanged, and compilers vectorise this loop but not the next. */
	for (unsigned int i = 0; i < count; i++)
		any |= a[i] ^ b[i];
	for (unsigned int i = 0; any && i < count; i++)
		mask |= (uint64_t)(a[i] != b[i]) << i;
	return mask;
}

#ifdef __x86_64__
#include <immintrin.h>

__attribute__((target("avx2"))) static inline uint64_t differ4(const record_word *a,
							       const uint64_t *b)
{
	__m256i same = _mm256_cmpeq_epi64(_mm256_loadu_si256((const void *)a),
					  _mm256_loadu_si256((const void *)b));

	return _mm256_movemask_pd(_mm256_castsi256_pd(same)) ^ 0xf;
}

__attribute__((target("avx2"))) static inline bool same64(const record_word *a, const uint64_t *b)
{
	__m256i any = _mm256_setzero_si256();

#pragma GCC unroll 16
	for (int i = 0; i < 64; i += 4)
		any |= _mm256_loadu_si256((const void *)(a + i)) ^
		       _mm256_loadu_si256((const void *)(b + i));
	return _mm256_testz_si256(any, any);
}

__attribute__((target("avx2"))) static uint64_t diff_avx2(const record_word *a, const uint64_t *b,
							  unsigned int count)
{
	uint64_t mask = 0;
	unsigned int i = 0;

	if (count == 64 && same64(a, b))
		return 0;
	for (; i + 16 <= count; i += 16)
		mask |= (differ4(a + i, b + i) | differ4(a + i + 4, b + i + 4) << 4 |
			 differ4(a + i + 8, b + i + 8) << 8 | differ4(a + i + 12, b + i + 12) << 12)
			<< i;
	for (; i + 4 <= count; i += 4)
		mask |= differ4(a + i, b + i) << i;
	for (; i < count; i++)
		mask |= (uint64_t)(a[i] != b[i]) << i;
	return mask;
}

diff_fn *diff_select(void)
{
	return __builtin_cpu_supports("avx2") ? diff_avx2 : diff_portable;
}
#else
diff_fn *diff_select(void)
{
	return diff_portable;
}
#endif
