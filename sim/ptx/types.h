/* The words that follow an opcode: types and modifiers. */
#pragma once

#include "ptx/storage.h"

enum type_kind { KIND_BITS, KIND_UNSIGNED, KIND_SIGNED, KIND_FLOAT, KIND_PREDICATE };

struct ptx_type {
    const char *name;
    enum type_kind kind;
    unsigned bits;
    unsigned exponent_bits, fraction_bits; /* of a float */
    const struct ptx_type *element;        /* each half of a packed type */
};

/* Null if there is none of that name. */
const struct ptx_type *ptx_find_type(struct ptx_text name);

extern const struct ptx_type ptx_f16, ptx_f32, ptx_f64, ptx_tf32, ptx_e4m3, ptx_u32, ptx_u64;

/* The words that change what an instruction does. The opcode counts as one. Others, such as cache hints, have no flag.
 */
/* clang-format off */
#define PTX_MODIFIERS(X) \
    X(rn) X(rz) X(rm) X(rp) X(rna) X(rni) X(rzi) X(rmi) X(rpi) X(ftz) X(sat) X(satfinite) X(relu) X(approx) X(full) \
    X(lo) X(hi) X(wide) X(cc) X(NaN) X(xorsign) X(shiftamt) X(clamp) X(wrap) X(l) X(r) X(g) X(b) X(a) \
    X(eq) X(ne) X(lt) X(le) X(gt) X(ge) X(ls) X(hs) X(equ) X(neu) X(ltu) X(leu) X(gtu) X(geu) X(num) X(nan) \
    X(and) X(or) X(xor) X(add) X(sub) X(addc) X(subc) X(madc) X(min) X(max) X(inc) X(dec) X(exch) X(cas) X(popc) \
    X(finite) X(infinite) X(number) X(notanumber) X(normal) X(subnormal) \
    X(f4e) X(b4e) X(rc8) X(ecl) X(ecr) X(rc16) X(po) \
    X(up) X(down) X(bfly) X(idx) X(all) X(any) X(uni) X(ballot) X(sync) X(arrive) X(red) X(aligned) X(bar) \
    X(shfl) X(vote) X(match) X(redux) X(elect) X(ldmatrix) X(stmatrix) X(wmma) X(wgmma) X(mov) \
    X(volatile) X(relaxed) X(acquire) X(release) X(acq_rel) X(to) X(trans) X(x2) X(x4) \
    X(arrive_drop) X(expect_tx) X(complete_tx) X(parity) X(noinc) \
    X(1d) X(2d) X(3d) X(4d) X(5d) X(a1d) X(a2d) X(cube) X(acube) X(level) X(grad) X(zero) \
    X(async) X(atom) X(cta) X(cluster) X(wt) X(bulk) X(tensor) X(reduce) X(multicast) X(global) \
    X(cg) X(cv) X(suq) X(width) X(height)
/* clang-format on */

enum modifier {
#define X(word) MOD_##word,
    PTX_MODIFIERS(X)
#undef X
        MODIFIER_COUNT
};

/* MODIFIER_COUNT if the word has no flag. */
enum modifier ptx_find_modifier(struct ptx_text word);

enum space { SPACE_GENERIC, SPACE_GLOBAL, SPACE_CONST, SPACE_SHARED, SPACE_CLUSTER, SPACE_LOCAL, SPACE_PARAM };

/* SPACE_GENERIC if the word names no state space. */
enum space ptx_find_space(struct ptx_text word);

enum rounding { ROUND_EVEN, ROUND_ZERO, ROUND_DOWN, ROUND_UP, ROUND_AWAY };
