#include "selftest/programs/gpu/kernels.h"

/* The names are mangled as a C++ compiler's would be, so that demangling is checked too. */
#define ADD "_Z9known_addPj"
#define NODE "_Z10known_nodePj"
#define WAIT "_Z10known_waitm"

const char *const kernel_symbols[KERNELS] = { ADD, NODE, WAIT };

#define ADDING_KERNEL(name)                                                                        \
	".visible .entry " name "(.param .u64 words)\n"                                            \
	"{\n"                                                                                      \
	"	.reg .b32 %r<7>;\n"                                                                      \
	"	.reg .b64 %rd<5>;\n"                                                                     \
	"	ld.param.u64 %rd1, [words];\n"                                                           \
	"	cvta.to.global.u64 %rd2, %rd1;\n"                                                        \
	"	mov.u32 %r1, %ctaid.x;\n"                                                                \
	"	mov.u32 %r2, %ntid.x;\n"                                                                 \
	"	mov.u32 %r3, %tid.x;\n"                                                                  \
	"	mad.lo.s32 %r4, %r1, %r2, %r3;\n"                                                        \
	"	mul.wide.u32 %rd3, %r4, 4;\n"                                                            \
	"	add.s64 %rd4, %rd2, %rd3;\n"                                                             \
	"	ld.global.u32 %r5, [%rd4];\n"                                                            \
	"	add.s32 %r6, %r5, 1;\n"                                                                  \
	"	st.global.u32 [%rd4], %r6;\n"                                                            \
	"	ret;\n"                                                                                  \
	"}\n"

#define WAITING_KERNEL(name)                                                                       \
	".visible .entry " name "(.param .u64 ns)\n"                                               \
	"{\n"                                                                                      \
	"	.reg .pred %p<2>;\n"                                                                     \
	"	.reg .b64 %rd<5>;\n"                                                                     \
	"	ld.param.u64 %rd1, [ns];\n"                                                              \
	"	mov.u64 %rd2, %globaltimer;\n"                                                           \
	"again:\n"                                                                                 \
	"	mov.u64 %rd3, %globaltimer;\n"                                                           \
	"	sub.s64 %rd4, %rd3, %rd2;\n"                                                             \
	"	setp.lt.u64 %p1, %rd4, %rd1;\n"                                                          \
	"	@%p1 bra again;\n"                                                                       \
	"	ret;\n"                                                                                  \
	"}\n"

/* Every driver since CUDA 9 takes this version, and every GPU since Maxwell this target. */
#define HEADER ".version 6.0\n.target sm_50\n.address_size 64\n"

const char kernels_ptx[] = HEADER ADDING_KERNEL(ADD) ADDING_KERNEL(NODE) WAITING_KERNEL(WAIT);
