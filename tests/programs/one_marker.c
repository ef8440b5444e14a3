#include "umrec.h"

int main(void)
{
	umrec_instant("only");
	return 0;
}
