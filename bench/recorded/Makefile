# Compiles the D front end into the current folder.
VPATH = $(SOURCES)/dlang
CFLAGS = -O2 -D_GNU_SOURCE -I$(SOURCES)
CC = gcc

front.a: $(patsubst %.c,%.o,$(notdir $(wildcard $(VPATH)/*.c)))
	ar rcs $@ $^
