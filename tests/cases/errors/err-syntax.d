/* A statement needs its operand. */
#pragma D option quiet

BEGIN { x = ; }
