#!/usr/sbin/dtrace -s
BEGIN { exit(0); }
