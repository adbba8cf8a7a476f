/* run: -x cpu=0 */
/* trace() pads an integer by its size; a clause that only assigns prints no row. */
BEGIN { n = 1; }
BEGIN { trace((char)1); trace((short)2); trace(3); trace(4LL); exit(0); }
