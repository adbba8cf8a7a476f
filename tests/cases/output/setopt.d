/* setopt() changes an option for the records that follow. */
#pragma D option quiet

BEGIN { printf("quiet\n"); }
BEGIN { setopt("aggsortrev"); @["a"] = sum(1); @["b"] = sum(2); printa("%s", @); }
BEGIN { setopt("aggsortrev", "false"); printa("%s", @); exit(0); }
