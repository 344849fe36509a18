OBJECTS = unpack.o

libunpack.a: $(OBJECTS)
	$(AR) rcs $@ $^

fuzzers: unpack_fuzzer
unpack_fuzzer: unpack_fuzzer.c $(OBJECTS)
	$(CC) $(CPPFLAGS) $(CFLAGS) -I. $^ $(LIB_FUZZING_ENGINE) $(LDLIBS) -o $@
