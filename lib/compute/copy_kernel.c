#include "compute/copy_kernel.h"

/* clang-format off */

#define FOUR_TIMES(step) step(0) step(1) step(2) step(3)

/* Four loads are in flight before the first store. `item` counts down the words that are left for this lane. */
#define WIDE_LOAD(i) "setp.gt.s32 on" #i ", item, 32*" #i "; @on" #i " ld.global.v4.u32 {a" #i ", b" #i ", c" #i ", d" #i "}, [from+512*" #i "];\n"
#define WIDE_STORE(i) "@on" #i " st.global.v4.u32 [to+512*" #i "], {a" #i ", b" #i ", c" #i ", d" #i "};\n"
#define NARROW_LOAD(i) "setp.gt.s32 on" #i ", item, 32*" #i "; @on" #i " ld.global.u32 a" #i ", [from+128*" #i "]; @on" #i " ld.global.u32 b" #i ", [from+128*" #i "+4];\n"
#define NARROW_STORE(i) "shf.r.wrap.b32 c" #i ", a" #i ", b" #i ", shift; @on" #i " st.global.u32 [to+128*" #i "], c" #i ";\n"

#define KERNEL(capacity, bytes) \
    ".visible .entry gpuc_copy_" #capacity "(.param .align 8 .b8 list[" #bytes "]) .maxntid 256, 1, 1 {\n" \
    ".reg .pred is, wide, on<4>;\n" \
    ".reg .b32 lane, tile, tiles, step, count, low, high, middle, first, size, head, body, tail, item, shift, x, y;\n" \
    ".reg .b32 a<4>, b<4>, c<4>, d<4>;\n" \
    ".reg .b64 base, entry, to, from, wx, wy;\n" \
    "mov.u64 base, list; ld.param.u32 count, [list]; ld.param.u32 tiles, [list+4];\n" \
    "mov.u32 x, %tid.x; and.b32 lane, x, 31; shr.u32 x, x, 5;\n" \
    "mov.u32 y, %ctaid.x; mad.lo.u32 tile, y, 8, x;\n" \
    "mov.u32 y, %nctaid.x; shl.b32 step, y, 3;\n" \
    "NEXT_TILE: setp.ge.u32 is, tile, tiles; @is ret;\n" \
    \
    /* The last entry whose first tile is not after this one. */ \
    "mov.u32 low, 0; mov.u32 high, count;\n" \
    "SEARCH: add.u32 middle, low, high; shr.u32 middle, middle, 1;\n" \
    "mad.wide.u32 entry, middle, 24, base; ld.param.u32 first, [entry+28];\n" \
    "setp.eq.u32 is, middle, low; @is bra FOUND;\n" \
    "setp.le.u32 is, first, tile; selp.b32 low, middle, low, is; selp.b32 high, high, middle, is; bra SEARCH;\n" \
    "FOUND: ld.param.u64 to, [entry+8]; ld.param.u64 from, [entry+16]; ld.param.u32 size, [entry+24];\n" \
    \
    /* Cuts the run down to the tile. */ \
    "cvt.u32.u64 x, to; and.b32 x, x, 127; sub.u32 y, tile, first; shl.b32 y, y, 11; sub.s32 low, y, x;\n" \
    "add.s32 high, low, 2048; min.s32 high, high, size; max.s32 low, low, 0; sub.s32 size, high, low;\n" \
    "cvt.u64.u32 wx, low; add.u64 to, to, wx; add.u64 from, from, wx;\n" \
    \
    /* If the sides are aligned alike, the body goes in words of 16 bytes. Otherwise each word of 4 is made from two */ \
    /* of the source's, and a head and a tail of at least 4 bytes keep those inside the run. */ \
    "cvt.u32.u64 x, to; cvt.u32.u64 y, from; xor.b32 y, y, x; and.b32 y, y, 15; setp.eq.u32 wide, y, 0;\n" \
    "neg.s32 x, x; and.b32 head, x, 15; and.b32 x, x, 3; @!wide add.u32 head, x, 4; min.s32 head, head, size;\n" \
    "sub.s32 tail, size, head; and.b32 body, tail, 0xfffffff0;\n" \
    "sub.s32 x, tail, 4; max.s32 x, x, 0; @!wide and.b32 body, x, 0xfffffffc; sub.s32 tail, tail, body;\n" \
    \
    /* Half the lanes take a byte of the head, and half one of the tail. */ \
    "and.b32 x, lane, 15; setp.lt.u32 is, lane, 16; selp.b32 y, head, tail, is; setp.lt.u32 on0, x, y;\n" \
    "add.u32 y, head, body; @!is add.u32 x, x, y; cvt.u64.u32 wx, x; add.u64 wy, from, wx; add.u64 wx, to, wx;\n" \
    "@on0 ld.global.u8 x, [wy]; @on0 st.global.u8 [wx], x;\n" \
    \
    "selp.b32 y, 4, 2, wide; shl.b32 x, lane, y; add.u32 x, x, head; cvt.u64.u32 wx, x;\n" \
    "add.u64 to, to, wx; add.u64 from, from, wx; shr.u32 item, body, y; sub.s32 item, item, lane;\n" \
    "add.u32 tile, tile, step; @!wide bra NARROW;\n" \
    FOUR_TIMES(WIDE_LOAD) FOUR_TIMES(WIDE_STORE) \
    "bra NEXT_TILE;\n" \
    \
    "NARROW: cvt.u32.u64 shift, from; shl.b32 shift, shift, 3; and.b64 from, from, -4;\n" \
    "MORE: " FOUR_TIMES(NARROW_LOAD) FOUR_TIMES(NARROW_STORE) \
    "add.u64 to, to, 512; add.u64 from, from, 512; sub.s32 item, item, 128; setp.gt.s32 is, item, 0; @is bra MORE;\n" \
    "bra NEXT_TILE;\n" \
    "}\n"

const char gp_copy_ptx[] = ".version 6.0\n.target sm_50\n.address_size 64\n" KERNEL(10, 248) KERNEL(170, 4088);

/* clang-format on */
