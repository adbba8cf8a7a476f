/* run: -c "fire 64" */
/* A row holds the values from its power of two up to the next. */
#pragma D option quiet

syscall::getpriority:entry /pid == $target/ { @ = quantize(arg0); }
