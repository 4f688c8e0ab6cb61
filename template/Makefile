NVCCFLAGS = -arch=compute_75
GPUC = $(shell pkg-config --cflags --libs gpuc) -Wl,-rpath,$(shell pkg-config --variable=libdir gpuc)

main: main.c
test-saxpy: test.c
main test-saxpy: saxpy.c saxpy.h kernel_image.h
	$(CC) $(CFLAGS) $(filter %.c,$^) $(GPUC) -o $@

%_image.h: %.cu
	nvcc -fatbin -no-compress -lineinfo $(NVCCFLAGS) -MD -MP -MF $*.d -MT $@ $< -o $*.fatbin
	bin2c --const --static --name $*_image $*.fatbin >$@

check: test-saxpy
	gpuc-sim ./test-saxpy

.PHONY: check
.DELETE_ON_ERROR:
-include $(wildcard *.d)
