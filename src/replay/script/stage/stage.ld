/* The stage's image, to run at STAGE_CODE. */
ENTRY(stage_image)
SECTIONS {
    .text 0x7c202000 : { KEEP(*(.stage)) *(.text .text.* .rodata .rodata.*) }
    .variables : { *(.data .data.* .bss .bss.* COMMON .got) }
    /DISCARD/ : { *(*) }
}
ASSERT(SIZEOF(.variables) == 0, "the stage's variables belong in its scene")
