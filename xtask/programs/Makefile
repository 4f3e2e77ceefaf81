# Builds the C files of the current directory, one by one, into `program`.
CFLAGS = -O2 -w -MMD
OBJECTS = $(patsubst %.c,%.o,$(wildcard *.c))

program: $(OBJECTS)
	$(CC) $^ -lm -o $@

clean:
	rm -f program *.o *.d

-include $(OBJECTS:.o=.d)
