/* run: -c "fire 10" */
/* After exit() in BEGIN no other probe fires. */
#pragma D option quiet

BEGIN { exit(0); }
syscall::getpriority:entry /pid == $target/ { printf("fired\n"); }
END { printf("end\n"); }
