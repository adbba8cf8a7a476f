/* Each swap takes and gives its own width, also on values known only at run time. */
#pragma D option quiet

BEGIN { v = 0x0102030405060780; }
BEGIN { printf("%x %x %x\n", ntohs(v), ntohl(v), ntohll(v)); exit(0); }
