CC = arm-none-eabi-gcc
CFLAGS = -mcpu=cortex-m3 -mthumb -Os -g3 -Wall -Wextra -ffreestanding
SOURCES = main.c console.c startup.c tests.c

build/app.elf: $(SOURCES) console.h tests.h stm32f100.ld Makefile
	mkdir -p build
	$(CC) $(CFLAGS) -nostdlib -T stm32f100.ld -o $@ $(SOURCES)

clean:
	rm -rf build

.PHONY: clean
