/* fuzz_NAME FILE...: runs a target once on each input, in a build without libFuzzer. */
#include "base/buffer.h"
#include "tests/fuzz/fuzz.h"

#define BLOCK_BYTES 65536

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		FILE *in = fopen(argv[i], "rb");
		struct buffer input = { 0 };

		if (!in) {
			perror(argv[i]);
			return 1;
		}
		while (!feof(in) && !ferror(in))
			input.len += fread(buffer_reserve(&input, BLOCK_BYTES), 1, BLOCK_BYTES, in);
		fclose(in);
		LLVMFuzzerTestOneInput(input.data, input.len);
		buffer_free(&input);
	}
	return 0;
}
