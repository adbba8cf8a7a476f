/* Solaris kernel variables that old scripts read have stand-ins. */
#pragma D option quiet

BEGIN { printf("%d %d\n", `_pagesize, `ncpus_online >= 1); }
BEGIN { printf("%s %d\n", `utsname.sysname, `mpid > 0); exit(0); }
